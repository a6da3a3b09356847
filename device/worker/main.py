"""The worker process. It recognises, and has no device key, no database and no wire to the door."""

import logging
import socket
import sys

from device.hardening import harden_child
from device.rpc import codec
from device.rpc.operations import Caller, dispatcher
from device.worker.engine import Engine
from device.worker.memory import keep_out_numba_extras


def main() -> None:
    harden_child()
    keep_out_numba_extras()
    from device.worker.kernel_cache import load_kernels_without_compiler  # only now, as it imports numba and numpy

    load_kernels_without_compiler()
    logging.basicConfig(format="worker: %(message)s")
    codec.serve(socket.socket(fileno=int(sys.argv[1])), dispatcher(Engine(), Caller()))


if __name__ == "__main__":
    main()
