#!/bin/bash
# Builds a blank Debian for QEMU's ARM machine. As root:
#
#   build-debian.sh bookworm|trixie DIR
#
# DIR receives kernel, initrd and card.img. The system holds nothing that install.sh should fetch for itself.
set -euo pipefail
suite=$1 out=$2
root=$(mktemp -d "$out/root.XXXXXX")
trap 'rm -rf --one-file-system "$root" "$root.initrd"' EXIT

# The guest agent lets the trial run commands without a network.
packages=systemd-sysv,udev,dbus,kmod,e2fsprogs,sudo,procps,ca-certificates,python3
packages+=,linux-image-arm64,tiny-initramfs,busybox-static,qemu-guest-agent
INITRD=No mmdebstrap --arch=arm64 --variant=apt --include="$packages" \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --aptopt='Acquire::Languages "none"' \
    "$suite" "$root" "deb http://deb.debian.org/debian $suite main"

put() { install -D -m "${2:-644}" /dev/stdin "$root/$1"; }
put etc/hostname <<<door
put etc/hosts <<<'127.0.0.1 localhost door'
put etc/fstab <<'END'
/dev/vda / ext4 defaults,noatime 0 1
/dev/vdb /mnt/backups ext4 defaults,nofail 0 2
END
put etc/systemd/network/wired.network <<<$'[Match]\nType=ether\n[Network]\nDHCP=ipv4'
rm -f "$root/etc/resolv.conf"
put etc/resolv.conf <<<'nameserver 10.0.2.3'
# The guest downloads through the host, so it trusts whom the host trusts.
put etc/host-certificates.crt </etc/ssl/certs/ca-certificates.crt
put etc/pip.conf <<<$'[global]\ncert = /etc/host-certificates.crt'
# vivid's first input is a webcam. Without gpio_keys, the power button's GPIO line is free to be the exit button.
put etc/modules-load.d/camera.conf <<<vivid
put etc/modprobe.d/door.conf <<'END'
options vivid node_types=0x101 num_inputs=2 input_types=0xc num_outputs=1 output_types=0x1
blacklist gpio_keys
END
systemctl --quiet --root "$root" enable systemd-networkd.service
systemctl --quiet --root "$root" mask systemd-networkd-wait-online.service apt-daily{,-upgrade}.timer getty-static.service \
    serial-getty@ttyAMA0.service getty@tty1.service e2scrub_reap.service

# A Pi's kernel can mount its card by itself. Debian's needs modules for that, and its usual initrd is slow to emulate.
version=$(basename "$root"/lib/modules/*)
mkdir -p "$root.initrd"/{dev,card}
cp "$root/bin/busybox" "$root.initrd"
{
    echo '#!/busybox sh'
    chroot "$root" modprobe --set-version "$version" --show-depends --all virtio_pci virtio_blk crc32c_generic ext4 |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
        xzcat --force "$root$module" >"$root.initrd/$(basename "$module" .xz)"
        echo "/busybox insmod /$(basename "$module" .xz)"
    done
    echo '/busybox mount -t devtmpfs dev /dev && /busybox mount -t ext4 -o ro /dev/vda /card'
    echo 'exec /busybox switch_root /card /sbin/init'
} | install /dev/stdin "$root.initrd/init"
(cd "$root.initrd" && find . | cpio --quiet --create --format newc) >"$out/initrd"
cp "$root/boot/vmlinuz-$version" "$out/kernel"
mkfs.ext4 -q -d "$root" "$out/card.partial" 8G
mv "$out/card.partial" "$out/card.img"
