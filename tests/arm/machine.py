"""An emulated ARM machine, with a door's devices attached, that the trial boots, works and cuts the power of."""

import base64
import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from sim.hardware import Rig
from sim.hardware.models import LARGE_WINDOW
from sim.hardware.sensor import VirtualSensor
from tests.ports import reserved_port

GPIO_CHIP = "9030000.pl061"
LOCK_LINE = 0
EXIT_LINE = 3
"""QEMU wires its power button to this line."""
UNUSED_UNITS = (
    *("systemd-logind.service", "systemd-binfmt.service", "systemd-sysusers.service", "systemd-update-utmp.service"),
    *("dev-hugepages.mount", "dev-mqueue.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
    *(f"modprobe@{module}.service" for module in ("configfs", "dm_mod", "drm", "efi_pstore", "fuse", "loop")),
)
KERNEL_OPTIONS = " ".join(
    ["console=ttyAMA0 quiet systemd.show_status=no mitigations=off nokaslr norandmaps"]
    + [f"systemd.mask={unit}" for unit in UNUSED_UNITS]
)
"""Those units, and the kernel's defences against attacks on memory, would only make the emulation slower."""
DISKS = ("card.qcow2", "backups.qcow2")
"""With `tpm`, these files are all that a machine keeps while it is off."""


class Result(NamedTuple):
    status: int
    out: str
    err: str


def wait_until(condition, what, timeout=300):
    return Rig.wait_until(condition, timeout, what, pause=0.5)


class Channel:
    """A connection to QEMU's monitor or to its guest agent. Both take and give one JSON object on each line."""

    def __init__(self, path):
        wait_until(path.exists, f"{path.name} to listen", 30)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(300)
        self.socket.connect(str(path))
        self._lines = self.socket.makefile("rb")

    def call(self, command, **arguments):
        self.socket.sendall(json.dumps({"execute": command, "arguments": arguments}).encode() + b"\n")
        for reply in map(json.loads, self._lines):
            assert "error" not in reply, reply
            if "return" in reply:
                return reply["return"]
        raise ConnectionError(f"the machine stopped during {command}")

    def close(self):
        self._lines.close()
        self.socket.close()


class Machine:
    """`debian` holds the kernel, `home` the disks and the TPM's state, and `share` is /share in the guest."""

    def __init__(self, debian, home, share):
        self.debian, self.home, self.share = debian, home, share
        self._held = ExitStack()
        # A socket's path must be short, so the sockets are not in `home`.
        self._run = Path(self._held.enter_context(tempfile.TemporaryDirectory(prefix="arm-")))
        self.sensor = VirtualSensor(self._run / "sensor", LARGE_WINDOW)
        self._processes, self._channels = [], []
        self.console_port = self._held.enter_context(reserved_port())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut_power()
        self.sensor.unplug()
        self._held.close()

    def boot(self, network="console", sensor=True, kernel_options=""):
        """`network` is "open" for downloads, "console" to admit only the host to the console, or None for no card."""
        self._arguments = self._describe(network, sensor, kernel_options)
        self._start()
        self._agent.call("guest-ping")

    def suspend(self):
        """Saves the running machine and switches it off. QEMU cannot save one that has the sensor or /share."""
        assert self._monitor.call("human-monitor-command", **{"command-line": "savevm running"}) == ""
        self.cut_power()

    def resume(self):
        """Goes on from where the machine was suspended, with its disks as they were then."""
        self._start("-loadvm", "running")

    def _start(self, *more):
        self.sensor.power_cycle()
        (self.home / "tpm").mkdir(exist_ok=True)
        tpm = ["--tpmstate", f"dir={self.home}/tpm", "--server", f"type=unixio,path={self._run}/tpm"]
        tpm += ["--flags", "not-need-init", "--locality", "allow-set-locality", "--log", f"file={self.home}/tpm.txt"]
        self._processes.append(subprocess.Popen(["swtpm", "socket", "--tpm2", *tpm]))
        wait_until((self._run / "tpm").exists, "the TPM to listen", 30)
        self._processes.append(subprocess.Popen(["qemu-system-aarch64", *self._arguments, *more]))
        self._channels = self._monitor, self._agent = Channel(self._run / "monitor"), Channel(self._run / "agent")
        self._monitor.call("qmp_capabilities")

    def _describe(self, network, sensor, kernel_options):
        forward = f"hostfwd=tcp:127.0.0.1:{self.console_port}-:8420"
        network_card = f"user,model=virtio-net-pci,ipv6=off,restrict={'off' if network == 'open' else 'on'},{forward}"
        devices = [
            *("virtio-rng-pci", "virtio-serial-pci", "virtserialport,chardev=tpm,name=tpm"),
            *("virtserialport,chardev=agent,name=org.qemu.guest_agent.0", "qemu-xhci"),
            *(["usb-serial,chardev=sensor,serial=sensor"] if sensor else []),
            "usb-kbd,serial=keypad",
        ]
        return [
            *("-M", "virt", "-cpu", "cortex-a72", "-m", "2G", "-nodefaults", "-display", "none", "-no-reboot"),
            *("-kernel", self.debian / "kernel", "-initrd", self.debian / "initrd"),
            *("-append", f"{KERNEL_OPTIONS} {kernel_options}", "-serial", f"file:{self.home}/boot.txt"),
            *("-qmp", f"unix:{self._run}/monitor,server=on,wait=off"),
            *("-d", "trace:pl061_set_output", "-D", self.home / "gpio.txt"),
            *(word for disk in DISKS for word in ("-drive", f"file={self.home / disk},if=virtio")),
            *("-virtfs", f"local,path={self.share},mount_tag=share,security_model=none,readonly=on"),
            *("-nic", network_card if network else "none"),
            *("-chardev", f"socket,id=agent,path={self._run}/agent,server=on,wait=off"),
            *("-chardev", f"socket,id=tpm,path={self._run}/tpm"),
            *("-chardev", f"serial,id=sensor,path={self.sensor.port}"),
            *(word for device in devices for word in ("-device", device)),
        ]

    def cut_power(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        for channel in self._channels:
            channel.close()
        for name in ("tpm", "monitor", "agent"):
            (self._run / name).unlink(missing_ok=True)
        self._processes, self._channels = [], []

    def shut_down(self):
        self.start("systemctl poweroff")
        self._processes[-1].wait(300)
        self.cut_power()

    def slow_card(self, writes_a_second):
        unlimited = dict.fromkeys(("bps", "bps_rd", "bps_wr", "iops", "iops_rd"), 0)
        self._monitor.call("block_set_io_throttle", device="virtio0", iops_wr=writes_a_second, **unlimited)

    def start(self, script, typed=""):
        """Starts a shell script as root, and returns its process number."""
        arguments = {"input-data": base64.b64encode(typed.encode()).decode(), "capture-output": True}
        return self._agent.call("guest-exec", path="/bin/bash", arg=["-eo", "pipefail", "-c", script], **arguments)[
            "pid"
        ]

    def attempt(self, script, typed="", timeout=600):
        process = self.start(script, typed)

        def ending():
            state = self._agent.call("guest-exec-status", pid=process)
            return state["exited"] and state

        ended = Rig.wait_until(ending, timeout, script, pause=1)  # Each question costs the guest time.
        out, err = (base64.b64decode(ended.get(f"{stream}-data", "")).decode() for stream in ("out", "err"))
        return Result(ended.get("exitcode", -1), out, err)

    def run(self, script, typed="", timeout=600):
        """Returns what the script printed, and fails if the script does."""
        result = self.attempt(script, typed, timeout)
        assert result.status == 0, f"{script}\n{result.out}{result.err}"
        return result.out.strip()

    def save_journal(self):
        (self.home / "journal.txt").write_text(self.run("journalctl --no-pager"))

    def mount_share(self):
        self.run("mountpoint -q /share || mount --mkdir -t 9p -o ro,msize=512000 share /share")

    def type(self, digits):
        """Types on the USB keypad at a person's speed, and presses Enter."""
        for key in [*digits, "ret"]:
            self._monitor.call("send-key", keys=[{"type": "qcode", "data": key}])
            time.sleep(0.3)

    def press_exit(self):
        self._monitor.call("system_powerdown")

    @property
    def lock_levels(self):
        """Each level that the lock's line has taken since the boot, as the emulated GPIO chip reports it."""
        change = f"setting output {LOCK_LINE} to "
        lines = (self.home / "gpio.txt").read_text().splitlines()
        return [line.endswith("1") for line in lines if change in line]

    @property
    def unlocks(self):
        return sum(self.lock_levels)

    @property
    def unlocked(self):
        return self.lock_levels[-1:] == [True]
