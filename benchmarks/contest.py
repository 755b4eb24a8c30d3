"""One case of a sweep: tightfit and its peers on the same input, at equal accuracy."""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil

from benchmarks.harness import least_time

SECONDS = 0.15  # A call is repeated for this long, and its least time counts.
WARMING = 1.0  # A call under this long is never judged by its first run.
STARTING = 30.0  # What a peer may take to get ready, or its answer to be scored.


@dataclass(frozen=True)
class Timed:
    """What a peer returns if it ran in another process and took its own time there."""

    seconds: float
    answer: object


@dataclass(frozen=True)
class Outcome:
    """A peer's time. Unless it ``finished`` accurately, that is only a lower bound."""

    peer: str
    seconds: float
    finished: bool


@dataclass(frozen=True)
class Contest:
    """Calls without arguments that answer one problem.

    ``peers`` gives each peer's calls, from its loosest setting to its tightest; a generator can
    prepare or warm up a peer outside the timing. The first call counts whose ``objective`` is
    within ``tol`` of tightfit's, relatively, in every entry. Without an objective, as for a
    prediction, any answer does. The likely winner goes first, so that the rest are cut off early.
    """

    ours: Callable
    peers: dict[str, Iterable[Callable]]
    objective: Callable | None = None
    tol: float = 1e-6

    def time_ours(self):
        self.ours()
        return least_time(self.ours, 2 * SECONDS)

    def race(self):
        """Return tightfit's time, and the outcome of the fastest peer."""
        seconds, answer = self.time_ours()
        best = np.asarray(self.objective(answer)) if self.objective else None
        limit, outcomes = max(2.0, min(30 * seconds, 20.0), 3 * seconds), []
        for name in self.peers:
            outcomes.append(outcome := self._run_apart(name, best, limit))
            if outcome.finished:
                limit = min(limit, 1.5 * outcome.seconds)
        return seconds, min(outcomes, key=lambda each: (not each.finished, each.seconds))

    def _run_apart(self, name, best, limit):
        """Run a peer in a fork, since a call into compiled code cannot be cut off otherwise."""
        context = multiprocessing.get_context("fork")
        inbox, outbox = context.Pipe(duplex=False)
        process = context.Process(target=self._climb, args=(name, best, limit, outbox.send))
        process.start()
        outbox.close()
        try:
            message = STARTING
            while not isinstance(message, Outcome):
                if not inbox.poll(message):
                    return Outcome(name, limit, finished=False)
                message = inbox.recv()
            return message
        except EOFError:
            raise RuntimeError(f"{name} failed") from None
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).children(recursive=True):
                    each.kill()
            process.kill()
            process.join()

    def _climb(self, name, best, limit, send):
        """Send how long to wait for the next message, again and again, and then the outcome."""
        warnings.simplefilter("ignore")
        for call in (calls := self.peers[name]):
            send(limit + WARMING)
            start = time.perf_counter()
            answer = call()
            seconds = time.perf_counter() - start
            send(STARTING)
            if foreign := isinstance(answer, Timed):
                seconds, answer = answer.seconds, answer.answer
            if accurate := best is None or self._matches(answer, best):
                if seconds < WARMING and not foreign:
                    seconds = min(seconds, least_time(call, SECONDS)[0])
                break
            if seconds > limit + 0.1:
                break
        if isinstance(calls, Generator):
            calls.close()
        send(Outcome(name, seconds, accurate))

    def _matches(self, answer, best):
        return bool(np.all(np.asarray(self.objective(answer)) - best <= self.tol * np.abs(best)))
