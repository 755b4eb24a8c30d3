"""The lasso path against glmnet, adelie, scikit-learn and celer."""

from functools import partial

from benchmarks import problems
from benchmarks.lasso import limits
from benchmarks.paths.race import Race
from benchmarks.paths.tuning import ADELIE, ADELIE_THREADS, GLMNET, python_peer

SCIKIT_LEARN = python_peer("scikit-learn", "scikit_learn", 1e-4)
CELER = python_peer("celer", "celer", 1e-6)
WIDE = [ADELIE_THREADS, ADELIE, GLMNET, SCIKIT_LEARN, CELER]
SMALL = [GLMNET, ADELIE, ADELIE_THREADS, SCIKIT_LEARN, CELER]
TALL = [SCIKIT_LEARN, GLMNET, ADELIE_THREADS, ADELIE, CELER]

_wide = partial(problems.simulate, 600, 20_000, 11)
_noisy = partial(problems.simulate, 600, 20_000, 12, correlation=0.7, signal_to_noise=1.5)
_tall = partial(problems.simulate, 100_000, 400, 11)


def _table(name, target, depth):
    return Race(name, partial(problems.table, name, target), depth, 2, SMALL)


RACES = {
    "wide": Race("lasso, 600 x 20,000", _wide, 1e-2, 6, WIDE, memory=True),
    "wide-noisy": Race("the same, noisier", _noisy, 1e-2, 6, WIDE),
    "reuters": Race(
        "lasso, Reuters tf-idf", problems.reuters, 5e-3, 2, WIDE, standardize=False, memory=True
    ),
    "reuters-standardised": Race("the same, standardised", problems.reuters, 5e-3, 2, WIDE),
    "tall": Race("lasso, 100,000 x 400", _tall, 1e-4, 1.2, TALL, memory=True),
    # celer's LassoCV does not run on this version of scikit-learn.
    "tall-cv": Race("the same, 10 folds", _tall, 1e-4, 10, TALL[:-1], folds=10, memory=True),
    "riboflavin": _table("riboflavin", "y", 1e-2),
    "gasoline": _table("gasoline_nir", "octane", 1e-2),
    "diabetes64": _table("diabetes64", "y", 1e-4),
    "machine": limits.machine,
    "start-up": limits.start_up,
    "compilation": limits.compilation,
    "small-fits": limits.small_fits,
}
