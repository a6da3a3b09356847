#!/bin/bash
# Runs the installer for real in a fresh Debian root. As root, with debootstrap:
#
#   deploy/try-in-chroot.sh bookworm|trixie DIR [STAGE...]
#
# The stages are hub, site, door, upgrade, rollback and uninstall, and all run unless some are named. Each starts from
# what the one before it left in DIR, which is made if it is missing.
# Two more, install_older and upgrade_older, run only by name. They start from the git checkout at $OLDER_TREE.
# The hub listens on the host's loopback, at $HUB_PORT or else 4222.
# There is no hardware and no running systemd in the root: the rig and a script stand in.
set -Eeuo pipefail

if [ "${1:-}" != --inside ]; then
    suite=${1:?name bookworm or trixie} root=${2:?name a folder for the new root}
    shift 2
    [ -d "$root" ] || debootstrap --variant=minbase --include=systemd,udev,sudo,ca-certificates,python3 "$suite" "$root"
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
    # The root shares the host's network, so no package may start its server.
    install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
    rm -rf "$root/src"
    mkdir "$root/src"
    (cd "$(dirname "$0")/.." && git ls-files -z --cached --others --exclude-standard | tar -c --null -T -) |
        tar -C "$root/src" -x
    # A release is named by its contents. With this script outside it, a change to the script needs no new build.
    mv "$root/src/deploy/try-in-chroot.sh" "$root/trial.sh"
    if [ -n "${OLDER_TREE:-}" ]; then
        rm -rf "$root/older"
        mkdir "$root/older"
        git -C "$OLDER_TREE" archive HEAD | tar -C "$root/older" -x
    fi
    touch "$root/trial-root"
    # The mounts and every process of the trial end with these namespaces.
    # shellcheck disable=SC2016
    exec unshare --mount --pid --fork --kill-child sh -ec '
        root=$1 && shift
        mount -t proc proc "$root/proc"
        mount -t tmpfs shm "$root/dev/shm"
        mount -t devpts -o newinstance,ptmxmode=0666 pts "$root/dev/pts"
        exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin PIP_CERT=/etc/host-certificates.crt \
            HUB_PORT="${HUB_PORT:-4222}" chroot "$root" /trial.sh --inside "$@"' - "$root" "$@"
fi
shift

[ -e /trial-root ] || { echo "--inside purges doorvault, so it runs only in a root that this script made" >&2 && exit 2; }
trap 'echo "FAILED at line $LINENO" >&2' ERR
check() { echo "---- $(date +%T) $*"; }
refused() { if "$@"; then return 1; fi; }
has() { [[ $(sudo doorvault people) == *"$1"* ]]; }
await() { timeout 300 sh -c "until $1; do sleep 2; done"; }
await_ready() { await 'sudo doorvault status | grep -q ^ready'; }
install=/src/deploy/install.sh
program=/opt/doorvault/current/bin/doorvault
exec </dev/null # Nothing is to be asked.

# Runs a unit's command with its user, group and environment, but without its sandbox.
as_unit() {
    local unit=/etc/systemd/system/$1 group
    group=$(sed -n 's/^Group=//p' "$unit")
    # shellcheck disable=SC2046
    exec setpriv --reuid "$(sed -n 's/^User=//p' "$unit")" --regid "${group:-doorvault}" --init-groups --no-new-privs \
        env --chdir / $(sed -n 's/^Environment=//p' "$unit") $(sed -n 's/^ExecStart=//p' "$unit")
}

enrol_p01() {
    install -d -m 700 /root/private
    (cd /root/private && PYTHONPATH=/src /opt/doorvault/current/bin/python -c '
from PIL import Image
from sim.synthetic.prints import Finger
for touch in range(4): Image.fromarray(Finger(1).impression(touch)).save(f"{touch}.png")
' && chmod 600 ./*.png && sudo doorvault enrol p01 --finger ./*.png)
}

# The argument is the source tree of the installed release.
start_door() {
    mkdir -p /run/systemd/system
    cp "$1/tests/deploy/systemctl" /usr/local/sbin
    /usr/local/sbin/systemctl start doorvault.service
    await_ready
}

stop_door() {
    /src/tests/deploy/systemctl stop doorvault.service
    rm -rf /usr/local/sbin/systemctl /run/systemd/system
}

stage_hub() {
    check "a hub is installed on a blank root, and keeps apt's numpy"
    $install --uninstall --purge
    rm -rf /boot/firmware
    $install --hub | tee /tmp/output.txt
    grep -q 'make the site' /tmp/output.txt
    /opt/doorvault/current/bin/python -c 'import cv2, dlib, evdev, gi, gpiod, numpy; assert "dist-packages" in numpy.__file__'
    cmp /src/deploy/hub-settings.toml /var/lib/doorvault/settings.toml
    test -f /var/lib/doorvault/doorvault.db
    [ "$(systemctl is-enabled nats-server.service || true)" = disabled ]
    systemctl is-enabled doorvault-site.service
    systemctl is-enabled doorvault-site.path
}

stage_site() {
    local second=/var/lib/second-door running=()
    local on_second=(setpriv --reuid doorvault --regid doorvault --init-groups env --chdir /
        NUMBA_CACHE_DIR=/var/cache/doorvault "$program" --state "$second")

    check "the hub's daemon and its link run as their units would"
    (as_unit doorvault.service) &
    running+=($!)
    await 'sudo doorvault status --json | grep -q "\"running\": true"'
    sudo doorvault site create --listen "127.0.0.1:$HUB_PORT"
    (as_unit doorvault-site.service) &
    running+=($!)

    check "a second state folder joins the hub"
    install -d -o doorvault -g doorvault -m 700 $second
    install -o doorvault -g doorvault -m 600 /src/deploy/hub-settings.toml $second/settings.toml
    "${on_second[@]}" init
    sudo doorvault site invite workshop | "${on_second[@]}" site join
    "${on_second[@]}" site run &
    running+=($!)
    await 'sudo doorvault site doors | grep "^workshop: .*up to date"'
    [ -z "$(find /var/lib/doorvault ! -user doorvault)" ]
    kill "${running[@]}"
    wait "${running[@]}" || true
    rm -r $second

    check "a second run on the hub does not ask for the site to be made again"
    $install --hub >/tmp/output.txt
    refused grep 'make the site' /tmp/output.txt
}

stage_door() {
    check "a door's first install sets the boot files"
    # Everything but the built release is purged, which saves compiling it again.
    mv /opt/doorvault /opt/built
    $install --uninstall --purge
    mv /opt/built /opt/doorvault
    # The new user may get another number than the purged one had.
    # shellcheck source=/dev/null
    (. $install && make_user)
    chown -R doorvault: /opt/doorvault/current/numba
    mkdir -p /boot/firmware
    printf 'dtoverlay=vc4-kms-v3d\n[cm4]\notg_mode=1\n' | tee /tmp/config.txt >/boot/firmware/config.txt
    echo 'console=serial0,115200 console=tty1 rootwait' >/boot/firmware/cmdline.txt
    $install
    refused grep gpio= /boot/firmware/config.txt
    refused sudo doorvault setup --lock active-high --sensor /dev/ttyAMA0 --camera pi # There is no hardware to open.
    grep -x 'gpio=17=op,dl' /boot/firmware/config.txt
    refused grep serial0 /boot/firmware/cmdline.txt
    systemd-analyze verify /etc/systemd/system/doorvault*.{service,path,timer}
    systemd-analyze security --offline=yes doorvault.service doorvault-{backup,links,site}.service | grep Overall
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
    enrol_p01
    sudo doorvault key p01 --for luks --finger /root/private/0.png | grep -xE '[0-9a-f]{64}' >/dev/null
    install -d -o doorvault /mnt/backups
    refused sudo doorvault backup setup /mnt/backups <<<'a passphrase for the trial'
    sudo doorvault backup setup /mnt/backups --same-disk <<<'a passphrase for the trial'
    sudo doorvault restore /mnt/backups --replace <<<'a passphrase for the trial'
    rm -r /mnt/backups
    refused sudo doorvault doctor
    [ -z "$(find /var/lib/doorvault ! -user doorvault)" ]

    check "a second run changes nothing"
    local first boot
    first=$(readlink /opt/doorvault/current) boot=$(cat /boot/firmware/*)
    $install
    [ "$(readlink /opt/doorvault/current)$(cat /boot/firmware/*)" = "$first$boot" ]
}

stage_upgrade() {
    local first
    first=$(readlink /opt/doorvault/current)
    check "a sound upgrade of a running door keeps people"
    start_door /src
    echo >>/src/README.md # A release is named by its contents, so it has to differ from the first.
    $install
    [ "$(readlink /opt/doorvault/current)" != "$first" ]
    refused test -e /var/lib/doorvault-before-upgrade
    await_ready
    has p01
    sudo doorvault log verify
    stop_door
}

stage_install_older() {
    check "the older release is installed"
    $install --uninstall --purge
    /older/deploy/install.sh
}

stage_upgrade_older() {
    local key first
    check "a person is enrolled in the older release"
    first=$(readlink /opt/doorvault/current)
    enrol_p01
    key=$(sudo doorvault key p01 --for luks --finger /root/private/0.png)
    start_door /older

    check "an upgrade of the older release, while it runs, keeps the person and their key"
    cp /src/tests/deploy/systemctl /usr/local/sbin
    $install
    [ "$(readlink /opt/doorvault/current)" != "$first" ]
    refused test -e /var/lib/doorvault-before-upgrade
    await_ready
    has p01
    sudo doorvault log verify
    [ "$(sudo doorvault key p01 --for luks --finger /root/private/0.png)" = "$key" ]
    stop_door
    systemctl is-enabled doorvault-site.path
}

stage_rollback() {
    local first store
    first=$(readlink /opt/doorvault/current)
    check "an upgrade that changes the store and then fails is rolled back"
    cp /src/device/service/setup.py /tmp
    sed -i 's/^    return new$/    folder.database.write_bytes(b"")\n    raise SystemExit("broken on purpose")/' \
        /src/device/service/setup.py
    store=$(sha256sum /var/lib/doorvault/doorvault.db)
    refused $install 2>/tmp/failure.txt
    grep 'broken on purpose' /tmp/failure.txt
    [ "$(readlink /opt/doorvault/current)$(sha256sum /var/lib/doorvault/doorvault.db)" = "$first$store" ]
    has p01
    cp /tmp/setup.py /src/device/service

    check "an upgrade of a running door, whose new worker cannot start, is rolled back"
    start_door /src
    cp /src/device/worker/main.py $install /tmp
    echo 'raise SystemExit(1)' >/src/device/worker/main.py
    sed -i 's/^START_SECONDS=.*/START_SECONDS=45/' $install
    refused $install 2>/tmp/failure.txt
    grep 'was ready before' /tmp/failure.txt
    [ "$(readlink /opt/doorvault/current)" = "$first" ]
    await_ready
    stop_door
    cp /tmp/main.py /src/device/worker
    cp /tmp/install.sh $install
}

stage_uninstall() {
    check "uninstalling keeps the data, and purging leaves nothing"
    $install --uninstall
    test -f /var/lib/doorvault/doorvault.db
    $install --uninstall --purge
    [ -z "$(find /etc/systemd /etc/udev /opt /usr/local /var/lib /var/cache -name '*doorvault*')" ]
    refused grep doorvault /etc/passwd /etc/group
    cmp /tmp/config.txt /boot/firmware/config.txt
}

# An interrupted trial may have left these.
rm -rf /usr/local/sbin/systemctl /run/systemd/system /run/trial-door.pid
[ $# != 0 ] || set -- hub site door upgrade rollback uninstall
for stage; do
    "stage_$stage"
done
check "passed: $*"
