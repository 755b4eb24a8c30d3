"""The decorators that turn small functions on plain arrays into machine code."""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

# These two flags let sums vectorise, and keep NaN and infinity.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
_WITHOUT_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parent.parent

# Numba compiles a subroutine once more for a literal argument, unless it is wrapped in this.
integer = cast(Callable[[int], int], np.intp)


def kernel(function: Function) -> Function:
    """Compile a serial function that Python calls, release the GIL in it, and cache it on disk."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher._cache = _SourceKeyedCache(function)
    return cast(Function, dispatcher)


def uncounted(compiled: Function) -> Function:
    """Leave reference counting out of a kernel and its subroutines, which then cannot allocate.

    Each call and slice would count atomically, which can take most of the time of a short one.
    """
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Function, numba.njit(**_WITHOUT_WRAPPERS, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a subroutine into each of its callers, so that their loops can vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_WITHOUT_WRAPPERS, **_OPTIONS)(function))


def method(generic: Callable[..., Any], *owners: type) -> Callable[[Function], Function]:
    """Implement ``generic`` inside kernels for a first argument of the given named tuples.

    Numba cannot cache a kernel that takes a function or a jitclass. It can cache this.
    """

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def choose(first: Any, *others: Any) -> Function | None:
            return function if getattr(first, "instance_class", None) in owners else None

        overload(generic, jit_options={"forceinline": True, **_OPTIONS})(choose)
        return function

    return register


class _SourceKeyedCache(FunctionCache):
    """Numba's cache, which on its own would miss a changed callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A kernel calls only its own family's code and the core's.
        family = function.__module__.partition(".")[2].partition(".")[0]
        stamp = self._cache_file._source_stamp
        self._cache_file._source_stamp = (stamp, _source_hash("core"), _source_hash(family))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it needs to compile, which a cached kernel does not.
        rtsys.initialize(target_context)
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk must not fail the fit.
            super().save_overload(sig, data)


@functools.cache
def _source_hash(folder: str) -> str:
    """Hash a folder's files that hold compiled code: all import Numba or this module."""
    sources = (path.read_bytes() for path in sorted((_PACKAGE / folder).rglob("*.py")))
    compiled = (text for text in sources if b"numba" in text or b"core.jit" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("tightfit").warning(
        "tightfit: compiling the solver for this machine. Later runs reuse the result."
    )
