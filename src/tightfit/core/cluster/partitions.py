"""Dask collections whose partitions hold the same rows, and passes over them."""

import copy
import functools
import math
import operator
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.cluster import convoy
from tightfit.core.cluster.packing import pack
from tightfit.core.errors import InputError

_FAN_IN = 8


class Piece(NamedTuple):
    """One partition's part of each input by name, and any ``note`` that is meant for it alone."""

    values: dict[str, Any]
    note: Any = None
    shared: Any = None
    """A dict in which the functions of one pass can leave work for each other."""


class Request(NamedTuple):
    """The arguments of ``Partitions.sum``."""

    function: Callable[[Piece], Any]
    notes: Sequence[Any] | None
    without: Sequence[str]


class Partitions:
    """Named inputs, cut into the partitions of the first. A number or None serves every row.

    Nothing is kept on the workers between passes. So data that is not persisted is read as it is
    needed, and the scheduler can redo whatever a lost worker held.
    """

    def __init__(self, **inputs: Any) -> None:
        from dask.base import get_scheduler
        from dask.threaded import get

        self.inputs = inputs
        (lead, first), *others = inputs.items()
        self.constants = {name: each for name, each in others if _is_constant(each)}
        cut = {lead: _by_rows(first, None)}
        self.lengths: tuple[float, ...] | None = _known_lengths(cut[lead])
        for name, each in others:
            if name not in self.constants:
                cut[name] = _by_rows(_as_collection(name, each, self.lengths), self.lengths, name)
        self.graph, self.keys = _graph_of(cut)
        self.count = len(self.keys[lead])
        for name, keys in self.keys.items():
            if len(keys) != self.count:
                raise InputError(
                    f"{lead} has {self.count} partitions but {name} has {len(keys)}. Take both "
                    "from one Dask frame, or give both known chunk sizes."
                )
        self._own = _own_graphs(self.graph, list(zip(*self.keys.values(), strict=True)))
        if self._own:
            self.graph = {}
        self._get = get_scheduler(collections=[first]) or get

    @property
    def is_streamed(self) -> bool:
        """Whether each pass reads its partitions from their source."""
        return bool(self._own)

    def sum(
        self,
        function: Callable[[Piece], Any],
        notes: Sequence[Any] | None = None,
        without: Sequence[str] = (),
    ) -> Any:
        """Add up ``function`` of each partition, in a fixed tree. A result of None adds nothing.

        The inputs named in ``without`` are not read.
        """
        return self.sum_each([Request(function, notes, without)])[0]

    def sum_each(self, requests: list[Request]) -> list[Any]:
        """Make one pass for several sums, or in a convoy for those of all its members."""
        if convoy.is_member():
            return convoy.ask(self.sum_each, requests)
        from dask.task_spec import Task, TaskRef

        functions, name = [each.function for each in requests], uuid.uuid4().hex
        notes = list(zip(*(each.notes or [None] * self.count for each in requests), strict=True))
        without = [key for key in self.keys if all(key in each.without for each in requests)]
        tasks = self.tasks(
            f"tightfit-pass-{name}", functools.partial(_each, functions), notes, without
        )
        level = list(tasks)
        while len(level) > _FAN_IN:
            groups = [level[top : top + _FAN_IN] for top in range(0, len(level), _FAN_IN)]
            level = [(f"tightfit-sum-{name}", len(tasks) + i) for i in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                tasks[key] = Task(key, _add, *map(TaskRef, group))
        threads.checkpoint()
        totals = _add(*self._compute(self.graph | tasks, level))
        if isinstance(totals, InputError):
            raise totals
        return totals

    def _compute(self, graph: dict[Any, Any], keys: list[Any]) -> Any:
        client: Any = getattr(self._get, "__self__", None)
        # In a task, only the plain call frees the worker's thread while it waits.
        if not hasattr(client, "gather") or _is_in_task():
            return self._get(graph, keys)
        # Dask pauses between messages, so letting the last results go first would delay this pass.
        self._latest = self._get(graph, keys, sync=False)
        return client.gather(self._latest)

    def array(self, function: Callable[[Piece], Any], like: Any) -> Any:
        """Return the lazy array of ``function`` of each partition. ``like`` has such rows."""
        from dask.array import Array

        name = f"tightfit-rows-{uuid.uuid4().hex}"
        tasks = self.tasks(name, function, None, (), (0,) * (like.ndim - 1), raises=True)
        chunks = self.lengths or (math.nan,) * self.count, *((size,) for size in like.shape[1:])
        return Array(self.graph | tasks, name, chunks, meta=like[:0])

    def shuffled(
        self,
        name: str,
        deal: Callable[[Piece], list[Any]],
        notes: Sequence[Any] | None,
        joins: Sequence[Callable[..., list[Any]]],
    ) -> "Partitions":
        """Return new partitions, named X, that the workers keep for as long as this object lives.

        ``deal`` cuts a piece into one part for each of ``joins``, which gets that part of them all.
        """
        from dask.bag import Bag
        from dask.task_spec import Task, TaskRef

        tasks = self.tasks(f"deal-{name}", deal, notes, (), raises=True)
        dealt = list(tasks)
        for j, join in enumerate(joins):
            parts = [(f"part-{name}", i, j) for i in range(self.count)]
            for key, whole in zip(parts, dealt, strict=True):
                tasks[key] = Task(key, operator.getitem, TaskRef(whole), j)
            tasks[name, j] = Task((name, j), join, *map(TaskRef, parts))
        kept = Bag(self.graph | tasks, name, len(joins)).persist(optimize_graph=False)
        new = copy.copy(self)
        new.inputs, new.constants, new.lengths, new.count = {"X": kept}, {}, None, len(joins)
        (new.graph, new.keys), new._own = _graph_of(new.inputs), None
        return new

    def tasks(
        self,
        name: str,
        function: Callable[[Piece], Any],
        notes: Sequence[Any] | None,
        without: Sequence[str],
        suffix: tuple[int, ...] = (),
        raises: bool = False,
    ) -> dict[Any, Any]:
        """Return a task for each partition."""
        from dask.task_spec import Task, TaskRef

        names = [each for each in self.keys if each not in without]
        packed, tasks = pack((function, names, self.constants), lean=True), {}
        for i in range(self.count):
            key, note = (name, i, *suffix), None if notes is None else notes[i]
            wanted = [self.keys[each][i] for each in names]
            call = functools.partial(_run, packed, i, note)
            if self._own:
                call, wanted = functools.partial(_read_for, call, i, self._own[i], wanted), []
            call = call if raises else functools.partial(_attempt, call)
            tasks[key] = Task(key, call, *map(TaskRef, wanted))
        return tasks


def _read_for(call: Callable[..., Any], index: int, graph: dict[Any, Any], keys: list[Any]) -> Any:
    from dask.core import get

    with _naming(index):
        parts = get(graph, keys)
    return call(*parts)


def _run(packed: bytes, index: int, note: Any, *parts: Any) -> Any:
    function, names, constants = pickle.loads(packed)
    with _naming(index):
        for name, part in zip(names[1:], parts[1:], strict=True):
            if part.shape[0] != parts[0].shape[0]:
                raise InputError(
                    f"{names[0]} has {parts[0].shape[0]} rows but {name} has {part.shape[0]}. "
                    "Their partitions must hold the same rows."
                )
        with threads.using(1):  # The scheduler runs one task on each core.
            return function(Piece(constants | dict(zip(names, parts, strict=True)), note))


@contextmanager
def _naming(index: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In partition {index}: {error}") from None


def _each(functions: list[Callable[[Piece], Any]], piece: Piece) -> list[Any]:
    shared: dict[Any, Any] = {}
    pairs = zip(functions, piece.note, strict=True)
    return [function(Piece(piece.values, note, shared)) for function, note in pairs]


def _attempt(call: Callable[..., Any], *parts: Any) -> Any:
    """Return bad input's error as a result, which spares the workers' logs a traceback."""
    try:
        return call(*parts)
    except InputError as error:
        return InputError(*error.args)


def _add(*parts: Any) -> Any:
    """Add lists of results, entry by entry, or return the first error."""
    if faults := [part for part in parts if isinstance(part, InputError)]:
        return faults[0]
    columns = ([each for each in column if each is not None] for column in zip(*parts, strict=True))
    return [functools.reduce(operator.add, found) if found else None for found in columns]


def _is_in_task() -> bool:
    from distributed.utils import thread_state

    return hasattr(thread_state, "key")


def _is_constant(value: Any) -> bool:
    return value is None or isinstance(value, Real)


def _is_array(collection: Any) -> bool:
    return hasattr(collection, "numblocks")


def _known_lengths(collection: Any) -> tuple[float, ...] | None:
    known = _is_array(collection) and not math.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def _as_collection(name: str, value: Any, lengths: tuple[float, ...] | None) -> Any:
    if checks.is_partitioned(value):
        return value
    if lengths is None:
        raise InputError(
            f"{name} is in memory, but the lengths of X's partitions are not known. Take {name} "
            "from the same Dask frame as X."
        )
    from dask.array import from_array

    return from_array(np.atleast_1d(np.asarray(value)), chunks=-1)


def _by_rows(collection: Any, lengths: tuple[float, ...] | None, name: str = "X") -> Any:
    """Return a collection whose partitions hold whole rows, of these lengths if that can be."""
    if not _is_array(collection):
        if not hasattr(collection, "simplify"):
            kind = type(collection).__name__
            raise InputError(f"{name} must be a Dask array or frame, not a {kind}.")
        # A full optimisation would merge the partitions of a few columns, and not those of many.
        return collection.simplify()
    if not collection.ndim:
        raise InputError(f"{name} must have one entry for each row, not shape ().")
    chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
    if lengths is not None and _known_lengths(collection) is not None:
        if sum(lengths) != collection.shape[0]:
            raise InputError(
                f"X has {sum(lengths)} rows but {name} has {collection.shape[0]}: "
                "inconsistent numbers of samples."
            )
        chunks[0] = lengths
    return collection.rechunk(chunks) if chunks else collection


def _graph_of(collections: dict[str, Any]) -> tuple[dict[Any, Any], dict[str, list[Any]]]:
    """Return one graph, in which the inputs share their common tasks, and each one's keys."""
    from dask.core import flatten

    graph: dict[Any, Any] = {}
    for each in collections.values():
        graph |= dict(each.__dask_graph__())
    return graph, {name: list(flatten(each.__dask_keys__())) for name, each in collections.items()}


def _own_graphs(graph: dict[Any, Any], keys: list[tuple[Any, ...]]) -> list[dict[Any, Any]] | None:
    """Return the tasks that make each partition, if none is shared or already on a worker.

    A pass then runs them inside its own task, so the rows cannot be sent to another worker, or
    pile up in memory.
    """
    from dask.core import get_dependencies
    from dask.task_spec import TaskRef

    graphs, seen = [], set()
    for wanted in keys:
        own, left = {}, list(wanted)
        while left:
            if (key := left.pop()) in own:
                continue
            if key in seen or key not in graph or isinstance(graph[key], TaskRef):
                return None
            own[key] = graph[key]
            seen.add(key)
            left += getattr(graph[key], "dependencies", None) or get_dependencies(graph, key)
        graphs.append(own)
    return graphs


def width_of(X: Any) -> int:
    """Return the number of columns of a Dask array or frame, without computing anything."""
    if getattr(X, "ndim", None) != 2:
        raise InputError("X must be a Dask frame, or a Dask array of rows and columns.")
    width = X.shape[1] if _is_array(X) else len(X.columns)
    if not width >= 1:
        raise InputError("X must have a known number of columns, and at least one.")
    return int(width)
