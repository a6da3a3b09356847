"""The worker process. It recognises, and has no device key, no database and no wire to the door."""

from __future__ import annotations

import logging
import signal
import socket
import sys

from device.hardening import PR_SET_PDEATHSIG, harden, prctl
from device.rpc import codec
from device.rpc.operations import Caller, dispatcher
from device.worker.engine import Engine


def main() -> None:
    harden()
    # If the door process died before this line, the closed socket ends the worker instead.
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # These reach the whole process group. Stopping the worker is the door process's business.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logging.basicConfig(format="worker: %(message)s")
    codec.serve(socket.socket(fileno=int(sys.argv[1])), dispatcher(Engine(), Caller()))


if __name__ == "__main__":
    main()
