"""Wait for a long call into another library in a way that Ctrl-C can end."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from tightfit.core import threads

Result = TypeVar("Result")


def interruptibly(call: Callable[[], Result]) -> Result:
    """Return the result of a call that releases the GIL, and that runs in a thread of its own.

    After an interrupt it runs on unheeded, until it ends or the process does.
    """
    future: Future[Result] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as failure:
            future.set_exception(failure)

    threading.Thread(target=work, daemon=True).start()
    while not wait([future], 0.1).done:
        threads.checkpoint()
    return future.result()
