"""Which family a problem belongs to, and a child process that outlives no hang."""

import multiprocessing
import os
import sys
import threading
import time
import traceback

import numpy as np

from campaign import (
    completion,
    designs,
    detectors,
    graphs,
    machines,
    noise,
    regression,
    separators,
    subsets,
    transport,
)
from campaign.trial import Ended, Finding, Outcome, Trial

FAMILIES = {
    "squared": regression.squared,
    "likelihood": regression.likelihood,
    "curved": regression.curved,
    "noise": noise.problem,
    "subset": subsets.best_subset,
    "pursuit": subsets.basis_pursuit,
    "linear-svm": machines.linear,
    "kernel-svm": machines.kernel,
    "mixing": machines.mixing,
    "separator": separators.problem,
    "graph": graphs.problem,
    "completion": completion.problem,
    "design": designs.design,
    "ellipsoid": designs.ellipsoid,
    "detector": detectors.problem,
    "transport": transport.problem,
}
# The families with the most options come up twice.
_TURNS = [*FAMILIES, "squared", "likelihood", "noise", "design"]


def family_of(index):
    return _TURNS[index % len(_TURNS)]


def attempt(seed, index, tamper=None):
    """Draw, solve and judge one problem, which depends on nothing but the seed and its index."""
    trial, began = Trial(seed, index, family_of(index), tamper), time.process_time()
    try:
        with np.errstate(all="ignore"):
            FAMILIES[family_of(index)](trial)
    except Ended:
        pass
    except Exception:
        trial.expect(False, "not judged", traceback.format_exc(-2))
    trial.outcome.seconds = time.process_time() - began
    return trial


def supervised(seed, indices, patience=20.0, tamper=None):
    """Yield each problem's outcome, even if it kills its process or takes ``patience`` seconds."""
    context, left = multiprocessing.get_context("spawn"), list(indices)
    while left:
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(theirs, seed, left, patience, tamper))
        child.start()
        theirs.close()
        try:
            while left and isinstance(message := ours.recv(), Outcome):
                left = left[1:]
                yield message
        except EOFError:
            child.join()
            message = Finding("crash", f"the process ended with status {child.exitcode}")
        finally:
            child.kill()
            child.join()
            ours.close()
        if left:
            yield Outcome(left[0], family_of(left[0]), [message])
            left = left[1:]


def _work(pipe, seed, indices, patience, tamper):
    current = [None]
    threading.Thread(target=_watch, args=(pipe, current, patience), daemon=True).start()
    for current[0] in indices:
        pipe.send(attempt(seed, current[0], tamper).outcome)


def _watch(pipe, current, patience):
    """Count the ticks of one problem, leaving out those that compile or import."""
    watched, ticks, tick = None, 0, 0.25
    while ticks * tick < patience:
        spent = time.process_time()
        time.sleep(tick)
        stacks = [traceback.walk_stack(frame) for frame in sys._current_frames().values()]
        files = {frame.f_code.co_filename for stack in stacks for frame, _ in stack}
        if current[0] != watched or any("numba" in f or "importlib" in f for f in files):
            watched, ticks = current[0], 0
        # A busy machine is not a hang, so work counts in full and waiting a little.
        ticks += max((time.process_time() - spent) / tick, 0.1)
    frame = sys._current_frames()[threading.main_thread().ident]
    places = [f"{os.path.basename(f.filename)}:{f.lineno}" for f in traceback.extract_stack(frame)]
    pipe.send(Finding("hang", f"over {patience:g} s, in {' > '.join(places[-6:])}"))
