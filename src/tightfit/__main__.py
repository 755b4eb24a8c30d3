"""The program, which ``tightfit`` and ``python -m tightfit`` both start."""

import gc

from tightfit.cli.main import main


def run() -> None:
    """Run a command, without the garbage collector's sweeps over all that gets imported."""
    gc.set_threshold(200_000)
    try:
        main(prog_name="tightfit")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
