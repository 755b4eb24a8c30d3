"""``ElasticNetCV`` and ``LassoCV``: the penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.errors import InputError
from tightfit.core.progress import progress
from tightfit.core.splits import check_splits
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.base import PenalisedRegressor
from tightfit.regression.folds import Folds, Refill
from tightfit.regression.sample import check_sample
from tightfit.regression.search import Search


class ElasticNetCV(PenalisedRegressor):
    """:class:`ElasticNet` with the alpha and ``l1_ratio`` of least held-out squared error.

    Each fold is centred and standardised by its own training rows. Several targets share one
    alpha, chosen by their mean error.

    Parameters
    ----------
    l1_ratio : float or list of floats
    alphas : int or array
        A number of alphas, even on a log scale from the least that uses no penalised column down
        to ``eps`` times that. This grid grows downward while the best alpha may lie beyond it.
        Given alphas are used as they are, and a best one at their edge gives a warning.
    eps : float
    cv : int, splitter or iterable of (train, test), optional
        Anything that scikit-learn takes. The default is five unshuffled folds.
    rule : {"min", "1se"}
        Keep the alpha of least error, or the largest within one standard error of that.
    fit_intercept, standardize, penalty_factor, bounds, positive, tol, max_iter, time_limit, n_jobs,
    verbose, precompute, copy_X, selection, random_state
        As for :class:`ElasticNet`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice, at which ``coef_``, ``intercept_`` and ``certificate_`` are fitted to all rows.
    alpha_min_, alpha_1se_ : float
        What each rule chooses.
    alpha_at_edge_ : bool
        Whether ``alpha_min_`` is the first or last of the grid. On the default grid that means
        that no column helps, or that the error has levelled off and no penalty helps.
    path_ : Path
        The fits to all rows at every alpha, for ``l1_ratio_``.
    alphas_ : ndarray of shape (alphas,), or (ratios, alphas) for several data-made grids
    mse_path_ : ndarray of shape (alphas, folds) or (ratios, alphas, folds)
    cv_results_ : dict of arrays
        ``l1_ratio``, ``alpha``, ``mean_mse``, ``standard_error`` and ``n_nonzero`` for every
        candidate.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(*load_diabetes(return_X_y=True))
    >>> print(model.l1_ratio_, model.certificate_.status)
    1.0 optimal
    """

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        rule: str = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        positive: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        refill: Refill | None = None,
    ) -> Self:
        """Cross-validate, and keep the chosen fit to all rows.

        ``groups`` goes to the splitter. ``refill(train)``, if given, returns all of X as prepared
        from the rows ``train`` alone, so that filling missing cells leaks nothing into a fold.
        """
        stop = StoppingRule(self.tol, self.max_iter, self.time_limit)
        rule = checks.check_choice("rule", self.rule, ["min", "1se"])
        ratios = [
            checks.check_number("l1_ratio", r, 0, 1) for r in np.ravel(self.l1_ratio).tolist()
        ]
        if not ratios:
            raise InputError("l1_ratio is empty. Give at least one number from 0 to 1.")
        alphas = grid.check_alphas(self.alphas)
        sample = check_sample(X, y, sample_weight)
        rows, setting = sample.rows, self._setting(sample)
        depth = grid.check_depth(self.eps, rows.n_rows, rows.n_columns)
        splits = check_splits(self.cv, sample.X, sample.y, groups, sample.weights)
        steps = grid.count(alphas) * len(ratios) * rows.n_targets * (len(splits) + 1)
        with (
            threads.using(self.n_jobs),
            progress("Cross-validating", steps, self.verbose) as advance,
        ):
            folds = Folds(sample, setting, splits, steps, refill)
            search = Search(folds, ratios, stop, advance)
            search.run(alphas, depth)

        ratio, best = search.best()
        path, simplest = search.paths[ratio], search.within_one_standard_error()
        step = best if rule == "min" else simplest
        self._store(X, sample, path, step)
        self.path_, self.l1_ratio_ = path, ratios[ratio]
        chosen = path.alphas[[step, best, simplest]].tolist()
        self.alpha_, self.alpha_min_, self.alpha_1se_ = chosen
        self.alpha_at_edge_ = best in (0, len(path.alphas) - 1)
        several = len(ratios) > 1
        self.alphas_ = search.alphas() if several and isinstance(alphas, int) else path.alphas
        self.mse_path_ = search.errors if several else search.errors[0]
        self.cv_results_ = search.results()
        search.warn_at_edge()
        stop.warn_if_stopped(search.certificates)
        return self


class LassoCV(ElasticNetCV):
    """:class:`Lasso` with the alpha of least held-out squared error.

    It is :class:`ElasticNetCV` with ``l1_ratio=1``, which see for parameters and attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = LassoCV(rule="1se").fit(*load_diabetes(return_X_y=True))
    >>> print(model.alpha_ > model.alpha_min_, model.certificate_.status)
    True optimal
    """

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        rule: str = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        positive: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        super().__init__(
            alphas=alphas,
            eps=eps,
            cv=cv,
            rule=rule,
            fit_intercept=fit_intercept,
            standardize=standardize,
            penalty_factor=penalty_factor,
            bounds=bounds,
            positive=positive,
            tol=tol,
            max_iter=max_iter,
            time_limit=time_limit,
            n_jobs=n_jobs,
            verbose=verbose,
            precompute=precompute,
            copy_X=copy_X,
            selection=selection,
            random_state=random_state,
            l1_ratio=1.0,
        )
