"""The worker and the door process stay small."""

import json
import os
import subprocess
import sys
import tracemalloc

import numba

from device.recognition import setup
from device.traits.face import models
from device.worker.engine import Engine, EngineOptions
from sim.synthetic.portraits import models_dir

WORKER = """
import json, socket, sys
from device.rpc import codec
from device.worker.main import main
codec.serve = lambda *_: None
sys.argv[1:] = [socket.socket(socket.AF_UNIX).detach()]
main()
"""
"""Sets a process up as a worker, and goes on to the code that follows instead of serving."""


def test_loading_says_whether_it_had_to_compile(tmp_path, monkeypatch):
    paths = {"models": str(tmp_path), "policy": None, "site_policy": str(tmp_path / "none")}
    options = EngineOptions(far=1e-5, profile="standard", auxiliary=[], **paths)
    Engine().load(options)
    assert not Engine().load(options)
    monkeypatch.setattr(setup, "warm_up", numba.njit(lambda: 1))
    assert Engine().load(options)


def printed(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_worker_runs_every_cached_kernel_without_numbas_compiler():
    setup.compile_all()
    code = """
import gc
from llvmlite.binding import ModuleRef
from numba.core.runtime import rtsys
from device.recognition.setup import compile_all
compile_all()
parsed = sum(isinstance(thing, ModuleRef) and any(thing.functions) for thing in gc.get_objects())
print(json.dumps([[name for name, module in sys.modules.items() if module], rtsys._init, parsed]))
"""
    modules, compiled_runtime, parsed = printed(WORKER + code)
    assert not {"scipy", "cffi", "yaml", "ssl", "numba.np.polynomial"} & set(modules)
    assert not compiled_runtime
    assert parsed == 0


def test_a_worker_can_still_compile_a_kernel_that_calls_a_cached_one(tmp_path):
    (tmp_path / "kernels.py").write_text("""
import numba, numpy as np
@numba.njit(cache=True)
def squares(n): return np.arange(n) ** 2
@numba.njit(cache=True)
def total(n): return squares(n).sum()
""")
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert printed(WORKER + "import kernels; print(kernels.squares(3).tolist())", **options) == [0, 1, 4]
    code = "from kernels import *; print([squares(3).tolist(), total(4), len(squares.stats.cache_hits)])"
    assert printed(WORKER + code, **options) == [[0, 1, 4], 14, 1]


def test_no_lasting_process_imports_what_only_a_rare_command_needs():
    for module, unwanted in {
        "device.daemon.main": {"cryptography.x509", "tomlkit", "ssl", "http.client"},
        "device.links.process": {"cryptography.x509", "tomlkit", "apprise", "requests", "nats", "numpy"},
        "device.console.app, device.console.server": {"cryptography.x509", "apprise", "numpy"},
    }.items():
        assert not unwanted & set(printed(f"import json, sys, device.cli, {module}; print(json.dumps([*sys.modules]))"))


def test_checking_the_face_models_does_not_read_them_whole():
    folder = models_dir()
    tracemalloc.start()
    try:
        assert models.installed(folder)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_freed_frames_leave_a_process_that_only_passes_them_on():
    code = """
from device.hardening import unmap_freed_images
def pages(): return int(open("/proc/self/statm").read().split()[1])
unmap_freed_images()
before = pages()
for _ in range(3):
    frame = b"x" * 4_000_000
    held = pages() - before
    del frame
print((pages() - before) / held)
"""
    assert printed(code) < 0.25
    assert printed(code.replace("unmap_freed_images()", "")) > 0.75
