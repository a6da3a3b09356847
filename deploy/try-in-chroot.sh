#!/bin/bash
# Runs the installer for real in a fresh Debian root: install, repeat, upgrade, failed upgrade, uninstall.
# As root, with debootstrap:  deploy/try-in-chroot.sh bookworm|trixie DIR
# DIR is made if it is missing. There is no hardware and no running systemd in it: the rig and a script stand in.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    suite=${1:?name bookworm or trixie} root=${2:?name a folder for the new root}
    [ -d "$root" ] || debootstrap --variant=minbase --include=systemd,udev,sudo,ca-certificates,python3 "$suite" "$root"
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
    rm -rf "$root/src"
    mkdir "$root/src"
    (cd "$(dirname "$0")/.." && git ls-files -z --cached --others --exclude-standard | tar -c --null -T -) |
        tar -C "$root/src" -x
    touch "$root/trial-root"
    # shellcheck disable=SC2016
    exec unshare --mount sh -ec '
        mount -t proc proc "$1/proc"
        mount -t tmpfs shm "$1/dev/shm"
        mount -t devpts -o newinstance,ptmxmode=0666 pts "$1/dev/pts"
        exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin PIP_CERT=/etc/host-certificates.crt \
            chroot "$1" /src/deploy/try-in-chroot.sh --inside' - "$root"
fi

[ -e /trial-root ] || { echo "--inside purges doorvault, so it runs only in a root that this script made" >&2 && exit 2; }
trap 'echo "FAILED at line $LINENO" >&2' ERR
check() { echo "---- $*"; }
refused() { if "$@"; then return 1; fi; }
has() { [[ $(sudo doorvault people) == *"$1"* ]]; }
await_ready() { timeout 300 sh -c 'until sudo doorvault status | grep -q ^ready; do sleep 2; done'; }
stop_pretending() {
    /src/tests/deploy/systemctl stop doorvault.service
    rm -rf /usr/local/sbin/systemctl /run/systemd/system
}
trap stop_pretending EXIT
install=/src/deploy/install.sh
exec </dev/null # Nothing is to be asked.

$install --uninstall --purge
mkdir -p /boot/firmware
printf 'dtoverlay=vc4-kms-v3d\n[cm4]\notg_mode=1\n' | tee /tmp/config.txt >/boot/firmware/config.txt
echo 'console=serial0,115200 console=tty1 rootwait' >/boot/firmware/cmdline.txt

check "a first install keeps apt's numpy, and sets the boot files"
$install
/opt/doorvault/current/bin/python -c 'import cv2, dlib, evdev, gi, gpiod, numpy; assert "dist-packages" in numpy.__file__'
refused grep gpio= /boot/firmware/config.txt
refused sudo doorvault setup --lock active-high --sensor /dev/ttyAMA0 --camera pi # There is no hardware to open.
grep -x 'gpio=17=op,dl' /boot/firmware/config.txt
refused grep serial0 /boot/firmware/cmdline.txt
systemd-analyze verify /etc/systemd/system/doorvault*
systemd-analyze security --offline=yes doorvault.service doorvault-{backup,links}.service | grep Overall
systemctl is-enabled doorvault-links.service
sudo doorvault links
doorvault-login --help >/dev/null
refused /opt/doorvault/current/bin/python -I -m device.links.login pam 2>/tmp/failure.txt
grep 'not a login' /tmp/failure.txt
/opt/doorvault/current/bin/python -c 'import osdp, device.fusion.fitting.calibrate'

check "the service finds every kernel in its cache"
setpriv --reuid doorvault --regid doorvault --init-groups env NUMBA_CACHE_DIR=/var/cache/doorvault NUMBA_DEBUG_CACHE=1 \
    "$(readlink /opt/doorvault/current)/bin/python" -c 'from device.recognition.setup import *; compile_all()' >/tmp/cache.txt
grep -c 'data loaded' /tmp/cache.txt
refused grep saved /tmp/cache.txt

check "commands run as the door's user, and read a private folder"
install -d -m 700 /root/private
(cd /root/private && /opt/doorvault/current/bin/python -c '
from PIL import Image
from sim.synthetic.prints import Finger
for touch in range(4): Image.fromarray(Finger(1).impression(touch)).save(f"{touch}.png")
' && chmod 600 ./*.png && sudo doorvault enrol p01 --finger ./*.png)
sudo doorvault key p01 --for luks --finger /root/private/0.png | grep -xE '[0-9a-f]{64}' >/dev/null
install -d -o doorvault /mnt/backups
refused sudo doorvault backup setup /mnt/backups <<<'a passphrase for the trial'
sudo doorvault backup setup /mnt/backups --same-disk <<<'a passphrase for the trial'
sudo doorvault restore /mnt/backups --replace <<<'a passphrase for the trial'
rm -r /mnt/backups
refused sudo doorvault doctor
[ -z "$(find /var/lib/doorvault ! -user doorvault)" ]

check "a second run changes nothing"
first=$(readlink /opt/doorvault/current) boot=$(cat /boot/firmware/*)
$install
[ "$(readlink /opt/doorvault/current)$(cat /boot/firmware/*)" = "$first$boot" ]

check "an upgrade that migrates the store and then fails is rolled back"
cp /src/device/store/database.py /src/device/service/setup.py /tmp
echo 'MIGRATIONS.append(["DELETE FROM records"])' >>/src/device/store/database.py
sed -i 's/^    return new$/    raise SystemExit("broken on purpose")/' /src/device/service/setup.py
store=$(sha256sum /var/lib/doorvault/doorvault.db)
refused $install 2>/tmp/failure.txt
grep 'broken on purpose' /tmp/failure.txt
[ "$(readlink /opt/doorvault/current)$(sha256sum /var/lib/doorvault/doorvault.db)" = "$first$store" ]
has p01

cp /tmp/database.py /src/device/store
cp /tmp/setup.py /src/device/service

check "an upgrade of a running door, whose new worker cannot start, is rolled back"
mkdir -p /run/systemd/system
cp /src/tests/deploy/systemctl /usr/local/sbin
/usr/local/sbin/systemctl start doorvault.service
await_ready
cp /src/device/worker/main.py $install /tmp
echo 'raise SystemExit(1)' >/src/device/worker/main.py
sed -i 's/^START_SECONDS=.*/START_SECONDS=45/' $install
refused $install 2>/tmp/failure.txt
grep 'was ready before' /tmp/failure.txt
[ "$(readlink /opt/doorvault/current)" = "$first" ]
await_ready

check "a sound upgrade of a running door keeps people"
cp /tmp/worker.py /src/device/daemon
cp /tmp/install.sh $install
echo >>/src/README.md # A release is named by its contents, so it has to differ from the first.
$install
[ "$(readlink /opt/doorvault/current)" != "$first" ]
refused test -e /var/lib/doorvault-before-upgrade
await_ready
has p01
sudo doorvault log verify
stop_pretending

check "uninstalling keeps the data, and purging leaves nothing"
$install --uninstall
test -f /var/lib/doorvault/doorvault.db
$install --uninstall --purge
[ -z "$(find /etc/systemd /etc/udev /opt /usr/local /var/lib /var/cache -name '*doorvault*')" ]
cmp /tmp/config.txt /boot/firmware/config.txt
check "all passed"
