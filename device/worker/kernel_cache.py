"""Loads numba's cached kernels without what only its compiler needs. The machine code that runs is the same.

Before it reads its cache, numba imports its implementation of Python and numpy, and compiles its reference counting, of
which every cached kernel already has a copy. It then keeps each kernel's parsed LLVM module, in case a new kernel calls
it. Here all three wait until something is really compiled, which saves about 40 MB.

numba has no public switch for this. If a release lacks the private names used here, it loads kernels in its usual way.
"""

from functools import cache, partial
from typing import Any

from llvmlite.binding import add_symbol, parse_bitcode
from numba.core.caching import Cache
from numba.core.runtime import nrt

CACHE_METHODS = ("_load_overload", "_guard_against_spurious_io_errors")


def load_kernels_without_compiler() -> None:
    """Applies to every kernel that this process loads from now on."""
    allocators = getattr(getattr(nrt, "_nrt", None), "c_helpers", None)
    if allocators and all(hasattr(Cache, name) for name in CACHE_METHODS):
        for name, address in allocators.items():  # as the first half of `nrt.rtsys.initialize` does
            add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
        Cache.load_overload = _load_overload  # type: ignore[method-assign]


def _load_overload(self: Any, sig: Any, target_context: Any) -> Any:
    """numba's own method, less `target_context.refresh()`, which the compiler also calls for itself."""
    kernel = None
    with self._guard_against_spurious_io_errors():
        kernel = self._load_overload(sig, target_context)
    if kernel is not None:
        _pack_module(kernel.library)
    return kernel


def _pack_module(library: Any) -> None:
    """Swaps the parsed module for its bitcode, which is much smaller, until the linker asks for it."""
    if getattr(library, "_shared_module", None) is not None and hasattr(library, "_get_module_for_linking"):
        library._get_module_for_linking = cache(partial(parse_bitcode, library._shared_module.as_bitcode()))
        library._shared_module = None
