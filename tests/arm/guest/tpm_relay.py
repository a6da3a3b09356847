"""Runs in the guest, and makes the host's swtpm its /dev/tpm0 and /dev/tpmrm0.

Debian's arm64 kernel has no driver for the TPM that QEMU emulates, so the commands go by the kernel's vTPM proxy and a
virtio port instead.
"""

import fcntl
import os
import struct
from pathlib import Path

VTPM_PROXY_IOC_NEW_DEV = 0xC014A100  # linux/vtpm_proxy.h
VTPM_PROXY_FLAG_TPM2 = 1
NEW_DEVICE = struct.Struct("5I")  # flags, number, descriptor, major, minor
HEADER = struct.Struct(">HI")  # tag, size of the whole message

with Path("/dev/vtpmx").open("rb") as proxy:
    made = fcntl.ioctl(proxy, VTPM_PROXY_IOC_NEW_DEV, NEW_DEVICE.pack(VTPM_PROXY_FLAG_TPM2, 0, 0, 0, 0))
kernel = NEW_DEVICE.unpack(made)[2]
host = os.open("/dev/virtio-ports/tpm", os.O_RDWR)
with os.fdopen(host, "rb") as replies:
    while command := os.read(kernel, 4096):
        os.write(host, command)
        header = replies.read(HEADER.size)
        os.write(kernel, header + replies.read(HEADER.unpack(header)[1] - HEADER.size))
