#!/bin/bash
# Installs or upgrades doorvault from the source tree that holds this script. It is safe to run again.
#
#   install.sh                      install and run `doorvault setup`, or upgrade; a failed upgrade is rolled back
#   install.sh --hub                the same, with what a site's hub needs; a new one gets settings without hardware
#   install.sh --answers FILE       either of those, with set-up's answers from a file; put --hub first
#   install.sh --no-setup           either of those, and ask nothing
#   install.sh --boot               only bring the boot settings into line with settings.toml
#   install.sh --uninstall          remove the program, and keep people's data
#   install.sh --uninstall --purge  remove the data too
set -euo pipefail
umask 022
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
HOME_DIR=/opt/doorvault
CURRENT=$HOME_DIR/current
STATE=/var/lib/doorvault
SAVED=/var/lib/doorvault-before-upgrade
CACHE=/var/cache/doorvault
BACKUP_DRIVE=/mnt/backup
BOOT=/boot/firmware
RULES=/etc/udev/rules.d/70-doorvault.rules
UNIT_DIR=/etc/systemd/system
WRAPPER=/usr/local/bin/doorvault
LOGIN=/usr/local/bin/doorvault-login
LOGINS=/etc/doorvault/logins
ENABLED=(doorvault.service doorvault-console.service doorvault-{links,site}.{service,path} doorvault-backup.timer)
UNITS=("${ENABLED[@]}" doorvault-backup.service)
SHIPPED=(pyproject.toml README.md LICENSE device firmware_bridge sim deploy docs requirements)
COMPANIONS=(doorvault-console.service doorvault-{links,site}.{path,service} doorvault-backup.timer doorvault-backup.service)
START_SECONDS=180
setup_options=() wants_setup=true

# shellcheck source=deploy/boot.sh
. "$SOURCE/deploy/boot.sh"

step() { echo "== $*"; }

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

booted() { [ -d /run/systemd/system ]; }

# Runs a release's Python as the door's user.
as_door() {
    local release=$1
    shift
    setpriv --reuid doorvault --regid doorvault --init-groups \
        env --chdir / HOME=$STATE DOORVAULT_STATE=$STATE NUMBA_CACHE_DIR="$release/numba" "$release/bin/python" -I "$@"
}

door() { as_door "$(readlink $CURRENT)" -m device.cli "$@"; }

install_packages() {
    local wanted=(python3-venv python3-numpy python3-evdev python3-gi gir1.2-fprint-2.0 tpm2-tools tzdata udev)
    if dpkg-query --show raspberrypi-archive-keyring >/dev/null 2>&1; then
        wanted+=(python3-picamera2 rpi-eeprom)
    fi
    if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "${wanted[@]}" 2>&1 | sort -u)" != installed ]; then
        step "Installing system packages"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${wanted[@]}"
    fi
}

# Debian starts a server of its own on the same port. One that was installed before is somebody's, and is left alone.
install_broker() {
    if ! command -v nats-server >/dev/null; then
        step "Installing nats-server"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nats-server
        systemctl --quiet disable nats-server.service
        if booted; then
            systemctl stop nats-server.service
        fi
    fi
}

make_user() {
    local group groups=(dialout gpio input tss video)
    for group in doorvault doorvault-links doorvault-site "${groups[@]}"; do
        groupadd --force --system "$group"
    done
    id doorvault >/dev/null 2>&1 ||
        useradd --system --gid doorvault --home-dir $STATE --no-create-home --shell /usr/sbin/nologin doorvault
    usermod --append --groups "$(IFS=, && echo "${groups[*]}")" doorvault
    install -d -o doorvault -g doorvault -m 700 $STATE $CACHE
}

pack_source() {
    tar -C "$SOURCE" -c --sort=name --mtime=@0 --owner=0 --group=0 --mode=u=rwX,go=rX --exclude=__pycache__ "${SHIPPED[@]}"
}

# A release is a venv that sees apt's packages. picamera2 is compiled against apt's numpy, so pip may not replace that.
build() {
    local release=$1 numpy=$2 lock=newest
    if [[ $numpy == 1.* ]]; then
        lock=oldest
    fi
    step "Building $release; the door goes on working"
    rm -rf "$release"
    /usr/bin/python3 -m venv --system-site-packages "$release"
    mkdir "$release/source"
    pack_source | tar -C "$release/source" -x --touch
    sed -E "s/^numpy==[^ ]+/numpy==$numpy/" "$SOURCE/requirements/$lock.txt" >"$release/constraints.txt"
    "$release/bin/pip" install --quiet --no-cache-dir --only-binary :all: \
        --constraint "$release/constraints.txt" "$release/source[fit]"
    mv "$release/source/deploy" "$release/source/docs" "$release"
    rm -r "$release/source"
    step "Compiling the recognition code, which takes minutes"
    install -d -o doorvault -g doorvault -m 700 "$release/numba"
    as_door "$release" -c 'from device.recognition.setup import compile_all; compile_all()'
    # Otherwise a power cut soon after the switch could leave the door with a release of empty files.
    sync -f "$release"
}

# Opens the settings and the store with a new release. It changes neither: a migration is tried on a copy in memory.
rehearse() {
    as_door "$1" -c '
import pathlib, sys
import device.daemon.main
from device.errors import DoorvaultError
from device.settings import read_settings
from device.store.folder import Folder
from device.store.store import Store
try:
    folder = Folder(pathlib.Path(sys.argv[1]))
    read_settings(folder.settings)
    Store(folder, writable=False).people.everyone()
except DoorvaultError as error:
    sys.exit(str(error))' $STATE
}

install_device_rules() {
    install -D -m 644 "$1/deploy/doorvault.rules" $RULES
    if [ -S /run/udev/control ]; then
        udevadm control --reload
        udevadm trigger --settle --subsystem-match={gpio,dma_heap,usb,tpmrm}
        udevadm trigger --settle --sysname-match=vcio
    fi
}

# No daemon runs during this, so nothing slow belongs here.
activate() {
    local release=$1 unit
    ln -sfn "$release" $CURRENT.new
    mv -T $CURRENT.new $CURRENT
    find $CACHE -mindepth 1 -delete
    setpriv --reuid doorvault --regid doorvault --clear-groups cp -a "$release/numba/." $CACHE
    install -m 755 "$release/deploy/doorvault" $WRAPPER
    # PAM runs this as root, so it does not go through the wrapper.
    ln -sfn $CURRENT/bin/doorvault-login $LOGIN
    for unit in "${UNITS[@]}"; do
        # The release that a rollback returns to may have fewer units.
        if [ -e "$release/deploy/$unit" ]; then
            install -m 644 "$release/deploy/$unit" "$UNIT_DIR/$unit"
        else
            rm -f "$UNIT_DIR/$unit"
        fi
    done
    if booted; then
        systemctl daemon-reload
    fi
}

# "ready" if the door lets people in, "running" if its store is open but a sensor is not, else "stopped".
health() {
    door status --json 2>/dev/null | /usr/bin/python3 -c '
import json, sys
status = json.loads(sys.stdin.read() or "{}")
sound = status.get("running") and not {"store", "recognition"} & set(status["alarms"])
print("ready" if sound and status["ready"] else "running" if sound else "stopped")' || true
}

unreadable_records() {
    door status --json | grep -c '"records":' || true
}

await_health() {
    local deadline=$((SECONDS + START_SECONDS))
    until [[ $(health) =~ ^($1|ready)$ ]]; do
        [ $SECONDS -lt $deadline ] || fail "the door was $1 before, and is not now; see journalctl -u doorvault"
        sleep 2
    done
}

# Runs systemctl on those of the units that are installed, since it fails on one that is not.
if_installed() {
    local verb=$1 unit present=()
    shift
    for unit; do
        [ ! -e "$UNIT_DIR/$unit" ] || present+=("$unit")
    done
    [ ${#present[@]} = 0 ] || systemctl "$verb" --quiet "${present[@]}"
}

# The daemon goes last, so that the exit button does not wait for the others to stop.
stop_units() {
    if booted; then
        if_installed stop "${COMPANIONS[@]}"
        if_installed stop doorvault.service
    fi
}

stop_door() {
    stop_units
    [ ! -e $STATE/lock ] || flock --wait 30 $STATE/lock true ||
        fail "a doorvault process that systemd did not start holds $STATE; stop it"
}

# Copies the store for a rollback. The copy takes its final name only once it is whole.
save_store() {
    install -d -o doorvault -g doorvault -m 700 $SAVED.partial
    find $STATE -maxdepth 1 -type f ! -name lock -exec cp -a -t $SAVED.partial {} +
    sync -f $SAVED.partial
    mv -T $SAVED.partial $SAVED
}

put_store_back() {
    find $STATE -maxdepth 1 -type f ! -name lock -delete &&
        find $SAVED -maxdepth 1 -type f -exec mv -t $STATE {} + && sync -f $STATE && rmdir $SAVED
}

roll_back() {
    set +e
    step "The upgrade failed; rolling back the code and the store"
    # Without a whole copy, the lock has kept the new daemon out of the store, and must do so until it has stopped.
    stop_units
    flock --unlock 7
    stop_door
    if [ -d $SAVED ] && ! put_store_back; then
        fail "could not put the store back; its files are in $SAVED and $STATE"
    fi
    activate "$previous"
    resume
    install_device_rules "$previous"
    rm -rf "$release" $SAVED.partial
    fail "$(basename "$previous") is back in place"
}

resume() {
    if booted; then
        systemctl start doorvault-backup.timer
        if_installed start doorvault-{links,site}.path
        if $was_active; then
            systemctl start doorvault.service
            systemctl start doorvault-console.service || echo "the console did not start; the door does not need it"
            if_installed start doorvault-links.service || echo "the links did not start; the door does not need them"
        fi
    fi
}

upgrade() {
    local before unreadable
    before=$(health) unreadable=$(unreadable_records) was_active=false
    if booted && systemctl is-active --quiet doorvault.service; then
        was_active=true
    fi
    step "Checking the new release against the settings and the store; the door goes on working"
    rehearse "$release" || fail "the new release cannot run this door, so nothing was changed"
    rm -rf $SAVED $SAVED.partial
    install_device_rules "$release"
    step "Switching over; the door stays locked meanwhile"
    trap resume EXIT
    stop_door
    # The new daemon works the exit button at once, and waits for this lock before it opens the store.
    exec 7<$STATE/lock
    flock 7
    trap roll_back EXIT
    activate "$release"
    if $was_active; then
        systemctl start --no-block doorvault.service
    fi
    save_store
    flock --unlock 7
    resume
    if $was_active && [ "$before" != stopped ]; then
        await_health "$before"
        [ "$(unreadable_records)" -le "$unreadable" ] || fail "the new release cannot read everyone's record"
    fi
    door init
    trap - EXIT
    # Delete the rollback copy, or it would keep the data of people who are revoked later.
    rm -r $SAVED
}

configure_boot() {
    local lines
    if [ ! -f $BOOT/config.txt ]; then
        echo "there is no $BOOT/config.txt, so boot settings are left alone"
        return
    fi
    lines=$(door boot-settings)
    set_boot_block $BOOT "$lines"
    enable_memory_controller $BOOT
    if grep -q uart <<<"$lines"; then
        remove_serial_console $BOOT
    fi
}

# Without set-up, the store is made only if the key has somewhere to go: on a Pi, a key file must be chosen by name.
prepare_state() {
    [ -f $STATE/settings.toml ] ||
        install -o doorvault -g doorvault -m 600 "$SOURCE/device/settings/template.toml" $STATE/settings.toml
    if [ -f $STATE/doorvault.db ]; then
        door init
    elif ! can_set_up; then
        door init || echo "the device key is left for set-up to make"
    fi
}

# Set-up runs as the door's user, to whom nobody could have given a folder before the first install.
make_backup_folder() {
    if mountpoint --quiet $BACKUP_DRIVE && [ ! -e $BACKUP_DRIVE/door ]; then
        step "Making $BACKUP_DRIVE/door, for backups"
        install -d -o doorvault -g doorvault -m 700 $BACKUP_DRIVE/door ||
            echo "$BACKUP_DRIVE/door could not be given to the door's user; see docs/guide/backup.md"
    fi
}

can_set_up() { [ ${#setup_options[@]} != 0 ] || { $wants_setup && [ -t 0 ]; }; }

# The argument says whether the door is new. One that is not is only offered a better place for its key.
end_with_setup() {
    # The wrapper would wait for these locks, and a dropped SSH session must be able to end the questions.
    exec 8<&- 9<&-
    trap - HUP
    if [ ${#setup_options[@]} != 0 ] || { $1 && can_set_up; }; then
        step "Installed. Now for set-up, which \`sudo doorvault setup\` runs again"
        $WRAPPER setup "${setup_options[@]}"
    elif $1; then
        step "Installed. Now run: sudo doorvault setup (docs/guide/install.md)"
    else
        step "Installed"
        if $wants_setup; then
            $WRAPPER device-key offer || echo "the device key was not moved; the door works as before"
        fi
    fi
}

# A plain sync would also wait for a network share that hangs. boot.sh syncs the boot files as it writes them.
sync_installed() {
    sync -f $HOME_DIR $STATE "$(dirname $SAVED)" $CACHE $UNIT_DIR $RULES $WRAPPER /etc/passwd
}

install_or_upgrade() {
    local numpy is_blank=true
    [ ! -f $STATE/doorvault.db ] || is_blank=false
    [ -f "$SOURCE/pyproject.toml" ] || fail "to install or upgrade, run the install.sh of a source tree"
    [ "$(getconf LONG_BIT)" = 64 ] || fail "doorvault needs the 64-bit Raspberry Pi OS"
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "doorvault needs Python 3.11 or later: use Bookworm or Trixie"
    install_packages
    make_user
    numpy=$(/usr/bin/python3 -I -c 'import numpy; print(numpy.__version__)')
    release=$HOME_DIR/releases/$({ pack_source && /usr/bin/python3 -V && echo "$numpy"; } | sha256sum | cut -c1-12)
    previous=$(readlink $CURRENT || true)
    if [ "$release" != "$previous" ]; then
        build "$release" "$numpy"
    fi
    flock --nonblock 9 || { echo "waiting for doorvault commands to end" && flock 9; }
    if [ -n "$previous" ] && [ "$release" != "$previous" ] && [ -f $STATE/doorvault.db ]; then
        upgrade
    else
        install_device_rules "$release"
        activate "$release"
        prepare_state
        rm -rf $SAVED $SAVED.partial
    fi
    find $HOME_DIR/releases -mindepth 1 -maxdepth 1 ! -path "$release" -exec rm -rf {} +
    configure_boot
    systemctl --quiet enable "${ENABLED[@]}"
    sync_installed
    ! $is_blank || make_backup_folder
    end_with_setup $is_blank
}

install_hub() {
    local is_new=false
    [ -f $STATE/settings.toml ] || is_new=true
    install_broker
    make_user
    if $is_new; then
        install -o doorvault -g doorvault -m 600 "$SOURCE/deploy/hub-settings.toml" $STATE/settings.toml
    fi
    install_or_upgrade
    if booted; then
        systemctl start doorvault-site.path
        ! $is_new || systemctl start doorvault.service
    fi
    # A hub that is being upgraded has its site already, and so its broker's folder.
    if [ ! -d $STATE/site/broker ]; then
        step "Now make the site: sudo doorvault site create --listen 0.0.0.0:4222 (docs/guide/site.md)"
    fi
}

uninstall() {
    if [ -f $UNIT_DIR/doorvault.service ]; then
        stop_door
        if_installed disable "${ENABLED[@]}"
    fi
    rm -rf "${UNITS[@]/#/$UNIT_DIR/}" $RULES $WRAPPER $LOGIN $HOME_DIR $CACHE $SAVED $SAVED.partial
    if [ -e $LOGINS ]; then
        echo "Logins by finger were set up. Take the doorvault-login lines out of /etc/pam.d, then delete $LOGINS."
    fi
    if booted; then
        systemctl daemon-reload
    fi
    if [ "$1" = keep ]; then
        # The lock is still wired, and its boot level keeps it locked.
        echo "Removed. People's data stays in $STATE, with its user and the boot settings; --uninstall --purge erases them."
        return
    fi
    rm -rf $STATE
    if id doorvault >/dev/null 2>&1; then
        userdel doorvault
        groupdel doorvault-links 2>/dev/null || true
        groupdel doorvault-site 2>/dev/null || true
    fi
    if [ -f $BOOT/config.txt ]; then
        remove_boot_block $BOOT
    fi
    echo "Removed, with people's data. Backups are not touched."
}

# The tests load the functions above without running anything.
[ "${BASH_SOURCE[0]}" = "$0" ] || return 0

if [ $# -ge 2 ] && [ "${*: -2:1}" = --answers ]; then
    [ -f "${!#}" ] || fail "there is no file ${!#}"
    setup_options=(--answers "${!#}")
    set -- "${@:1:$#-2}"
fi
case "$*" in
'') action=(install_or_upgrade) ;;
--hub) action=(install_hub) ;;
--no-setup) action=(install_or_upgrade) wants_setup=false ;;
'--hub --no-setup') action=(install_hub) wants_setup=false ;;
--boot) action=(configure_boot) ;;
--uninstall) action=(uninstall keep) ;;
'--uninstall --purge' | '--purge --uninstall') action=(uninstall purge) ;;
*) fail "usage: install.sh [--hub] [--answers FILE | --no-setup], or --boot, or --uninstall [--purge]" ;;
esac
[ "$(id -u)" = 0 ] || fail "run this with sudo"
mkdir -p $HOME_DIR/releases
exec 8<$HOME_DIR/releases 9<$HOME_DIR
flock --nonblock 8 || fail "another install.sh is running"
# A dropped SSH session must not stop the switch halfway.
trap '' HUP
"${action[@]}"
