"""An estimator whose penalty is chosen by cross-validation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.progress import progress
from tightfit.core.splits import check_splits
from tightfit.regression import grid
from tightfit.regression.base import LinearModel
from tightfit.regression.folds import Fold, Folds, Refill
from tightfit.regression.form import Form
from tightfit.regression.sample import Sample
from tightfit.regression.search import Scorer, Search, warn_at_edge
from tightfit.regression.setting import Setting


@dataclass(repr=False, eq=False, kw_only=True)
class CrossValidated(LinearModel):
    """A subclass states its problem through ``_form``, and its candidates through these fields."""

    l1_ratio: Any = 1.0
    alphas: Any = 100
    eps: float | None = None
    cv: Any = None
    rule: str = "min"

    _error = "mse"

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
        return self._fit(X, y, sample_weight, None, groups, refill)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any, refill: Refill | None
    ) -> Self:
        stop, rule = self._stopping_rule(), checks.check_choice("rule", self.rule, ["min", "1se"])
        sample, setting = self._state(X, y, sample_weight, offset)
        ratios, alphas, depth = self._candidates(setting.form, sample)
        scorer, each = self._scorer(X, sample), grid.count(alphas) * len(ratios) * sample.n_problems
        with threads.using(self.n_jobs):
            folds = self._folds(sample, setting, groups, each, refill)
            steps = each * (len(folds.splits) + 1)
            with progress("Cross-validating", steps, self.verbose) as advance:
                search = Search(folds, ratios, stop, advance, scorer)
                search.run(alphas, depth)

        path, best, simplest = search.path(), search.best()[1], search.within_one_standard_error()
        step = best if rule == "min" else simplest
        self._store(X, sample, path, step)
        self.path_ = path
        self.l1_ratio_: Any = path.l1_ratio
        chosen = path.alphas[[step, best, simplest]].tolist()
        self.alpha_, self.alpha_min_, self.alpha_1se_ = chosen
        self.alpha_at_edge_ = best in (0, len(path.alphas) - 1)
        self._report(search)
        stop.warn_if_stopped(search.certificates, stacklevel=4)
        return self

    def _folds(
        self, sample: Sample, setting: Setting, groups: Any, steps: int, refill: Refill | None
    ) -> Folds:
        """Return the folds, in each of which so many steps will be solved."""
        if sample.rows.is_partitioned:
            from tightfit.regression.partitioned_folds import PartitionedFolds

            if refill is not None:
                raise InputError("refill returns all of X, so it does not work on partitions.")
            return PartitionedFolds(sample, setting, self.cv, groups)
        stratified = sample.classes is not None
        splits = check_splits(self.cv, sample.X, sample.y, groups, sample.weights, stratified)
        return Folds(sample, setting, splits, steps * (len(splits) + 1), refill)

    def _candidates(
        self, form: Form, sample: Sample
    ) -> tuple[list[float], int | FloatArray, float]:
        """Return the values of ``l1_ratio``, the alphas or their number, and the grid's depth."""
        ratios = check_ratios(form, self.l1_ratio)
        return (
            ratios,
            grid.check_alphas(self.alphas),
            grid.check_depth(self.eps, sample.rows, ratios),
        )

    def _scorer(self, X: Any, sample: Sample) -> Scorer:
        return Fold.errors

    def _report(self, search: Search) -> None:
        """Store the held-out errors, and warn of a choice at the grid's edge."""
        several = len(search.ratios) > 1
        self.alphas_ = search.alphas if several and not search.given else search.alphas[0]
        setattr(self, f"{self._error}_path_", search.errors if several else search.errors[0])
        self.cv_results_: Any = search.results(f"mean_{self._error}")
        warn_at_edge("alpha", self.alpha_min_, search.edge(), stacklevel=4)

    def _strength(self) -> tuple[float, float]:
        return self.alpha_, self.l1_ratio_

    def _plot_alone(self, ax: Any) -> Any:
        """Draw the held-out error against alpha."""
        from tightfit.regression.plots import plot_validation

        return plot_validation(self.cv_results_, self.path_.l1_ratio, self.alpha_, ax)


def check_ratios(form: Form, l1_ratio: Any) -> list[float]:
    """Return the values of ``l1_ratio`` to try."""
    if not (ratios := [form.check_ratio(each) for each in np.ravel(l1_ratio).tolist()]):
        raise InputError("l1_ratio is empty. Give at least one number from 0 to 1.")
    return ratios
