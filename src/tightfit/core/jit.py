"""The decorators that turn small functions on plain arrays into machine code."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import overload

from tightfit.core import compiling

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


class _Files(IndexDataCacheFile):
    """One file for each signature and processor, which starts with the stamp of its source.

    Numba's index would be unpickled before its stamp is compared, which fails once a class that it
    names has gone. And two processes that compile at once can give two signatures one number.
    """

    def save(self, key: Any, data: Any) -> None:
        with self._open_for_write(self._path(key)) as file:
            file.write(self._header() + self._dump(data))

    def load(self, key: Any) -> Any:
        with suppress(OSError), open(self._path(key), "rb") as file:
            if file.read(len(header := self._header())) == header:
                return pickle.load(file)
        return None

    def _path(self, key: Any) -> str:
        number = int(hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:12], 16)
        return str(self._data_path(self._data_name(number)))

    def _header(self) -> bytes:
        return f"{self._version} {self._source_stamp}\n".encode()


class _SourceKeyedCache(FunctionCache):
    """Numba's cache, which on its own would miss a changed callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A kernel calls only its own family's code and the core's.
        package, _, inside = function.__module__.partition(".")
        stamp = [_source_hash("core"), _source_hash(inside.partition(".")[0])]
        if package != _PACKAGE.name:
            stamp.append(self._impl.locator.get_source_stamp())
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it needs to compile, which a cached kernel does not.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk must not fail the fit.
            super().save_overload(sig, data)


@functools.cache
def _source_hash(folder: str) -> str:
    """Hash a folder's files that hold compiled code: all import Numba or this module."""
    sources = (path.read_bytes() for path in sorted((_PACKAGE / folder).rglob("*.py")))
    compiled = (text for text in sources if b"numba" in text or b"core.jit" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()


class _Listener(event.Listener):
    """Times the compiling of the functions that have this module's options."""

    def on_start(self, happening: Any) -> None:
        if self._is_ours(happening):
            compiling.begin()

    def on_end(self, happening: Any) -> None:
        if self._is_ours(happening):
            compiling.end()

    @staticmethod
    def _is_ours(happening: Any) -> bool:
        return happening.data["dispatcher"].targetoptions.get("fastmath") is _OPTIONS["fastmath"]


event.register("numba:compile", _Listener())
