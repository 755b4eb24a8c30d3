"""Run several solves side by side, so that one pass over the rows serves them all.

Each solve has a thread, but only one runs at a time, and in a fixed order. So the solvers need no
locks, and their answers do not depend on timing.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Server = Callable[[list[Any]], list[Any]]


class _Local(threading.local):
    member: "_Member | None" = None


_local = _Local()


class _Member:
    """A call that stands still at each ``ask``, with its question in ``server`` and ``items``."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self.server: Server | None = None
        self.items: list[Any] = []
        self.result: Any = None
        self._failure: BaseException | None = None
        self._cancelled = False
        self._go, self._halted = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._live, args=(call,), daemon=True).start()

    def _live(self, call: Callable[[], Any]) -> None:
        _local.member = self
        try:
            self._wait()
            self.result = call()
        except BaseException as failure:
            self._failure = failure
        self.server = None
        self._halted.release()

    def _wait(self) -> None:
        if not self._cancelled:
            self._go.acquire()
        if self._cancelled:
            raise CancelledError

    def ask(self, server: Server, items: list[Any]) -> list[Any]:
        self.server, self.items = server, items
        self._halted.release()
        self._wait()
        return self.items

    def resume(self) -> bool:
        """Let it run, with its answers in ``items``. Say whether it has another question."""
        self._go.release()
        self._halted.acquire()
        if self._failure is not None:
            raise self._failure
        return self.server is not None

    def cancel(self) -> None:
        self._cancelled = True
        self._go.release()


def is_member() -> bool:
    """Say whether ``ask`` would wait for others."""
    return _local.member is not None


def ask(server: Server, items: list[Any]) -> list[Any]:
    """Return ``server(items)``. Inside ``together``, one call answers all who ask that server."""
    return _local.member.ask(server, items) if _local.member else server(items)


def together(
    function: Callable[[Item], Result], items: Sequence[Item], most: int = 16
) -> list[Result]:
    """Return ``function`` of each item. Up to ``most`` of them share their passes."""
    calls = [functools.partial(function, item) for item in items]
    count = -(-len(calls) // most)
    parts = (calls[len(calls) * i // count : len(calls) * (i + 1) // count] for i in range(count))
    return [result for part in parts for result in _drive(part, servers_ask=True)]


def fitting(width: int) -> int:
    """Return how many solves may share a pass, if each adds a Gram matrix this wide to its sum."""
    return min(max(2_000_000 // width**2, 3), 16)


def _drive(calls: Sequence[Callable[[], Any]], servers_ask: bool) -> list[Any]:
    if len(calls) == 1:
        return [calls[0]()]
    waiting = members = [_Member(call) for call in calls]
    try:
        while waiting := [member for member in waiting if member.resume()]:
            groups: dict[Any, list[_Member]] = {}
            for member in waiting:
                groups.setdefault(member.server, []).append(member)
            rounds = [functools.partial(_serve, *pair) for pair in groups.items()]
            # Different servers may need a pass each, which they can share in turn.
            for some in [rounds] if servers_ask else [[each] for each in rounds]:
                _drive(some, servers_ask=False)
    finally:
        for member in members:
            member.cancel()
    return [member.result for member in members]


def _serve(server: Server, members: list[_Member]) -> None:
    answers = iter(server([item for member in members for item in member.items]))
    for member in members:
        member.items = list(itertools.islice(answers, len(member.items)))
