"""The methods and statistics that an unpenalised fit offers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, special
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.ellipsoid import Ellipsoid
from tightfit.core.errors import InputError
from tightfit.regression.inference.measuring import MOST_TERMS, measure_fit
from tightfit.regression.inference.uncertainty import Uncertainty
from tightfit.regression.losses.families import family_of
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.single_fit import SingleFit

if TYPE_CHECKING:
    import pandas as pd

_STATISTICS = ("deviance", "null_deviance", "log_likelihood", "scale", "rank")


@dataclass(repr=False, eq=False, kw_only=True)
class WithInference(SingleFit):
    """A fit that is measured if it is unpenalised. Otherwise its statistics are None."""

    robust: bool = False

    def _describe(self, solver: PathSolver, path: Path) -> dict[str, Any]:
        found: dict[str, Any] = dict.fromkeys(
            [f"{name}_" for name in (*_STATISTICS, "aic", "bic", "uncertainty")]
        )
        found["family_"], robust = (
            path.setting.form.family,
            checks.check_flag("robust", self.robust),
        )
        if path.alphas[0] > 0:
            return found
        loss, proof = None, path.certificates[0]
        if len(solver.problems) == 1 and proof.stationarity is None:
            loss = proof.objective / path.setting.objective_units(solver.data, path.alphas)[0]
        fits = solver.candidates(path.columns, path.values, path.intercepts)
        each = [measure_fit(problem, used, coefs[0], loss, robust) for problem, used, coefs in fits]
        for name in _STATISTICS:
            values = np.array([getattr(fit, name) for fit in each])
            found[f"{name}_"] = values if len(each) > 1 and name != "rank" else values[0].item()
        fitted, rank = -2 * found["log_likelihood_"], found["rank_"]
        found["aic_"] = fitted + 2 * rank
        found["bic_"] = fitted + rank * float(np.log(solver.data.total_weight))
        if each[0].uncertainty is not None:
            found["uncertainty_"] = [fit.uncertainty for fit in each]
        return found

    def summary(
        self, level: float = 0.95, robust: bool | str = False, weights: str | None = None
    ) -> "pd.DataFrame":
        """Return each term's estimate, standard error, test and confidence interval.

        Parameters
        ----------
        level : float between 0 and 1
        robust : bool, "HC0" or "HC1"
            Use the sandwich estimate, which holds when the variance is not the model's. True is
            ``"HC1"``, which corrects for the degrees of freedom.
        weights : {"frequency", "precision", "sampling"}, optional
            Whether ``sample_weight`` counted rows, gave inverse variances, or gave survey weights,
            which are always robust. It is needed when the weights were not whole numbers.

        Returns
        -------
        DataFrame
            ``coef``, ``std_err``, ``statistic``, ``p_value``, ``lower`` and ``upper``, indexed by
            ``Intercept`` and the columns' names. Several targets or classes add an outer index, and
            each class is compared with the first. If the data cannot determine some terms, these
            have NaN, and ``collinear_with`` names what they depend on. Classical errors under
            Gaussian noise use Student's t, and all others the normal distribution.
        """
        import pandas as pd

        fits, tail, (terms, estimates) = self._uncertainty(), _tail(level), self._estimates()
        spreads = [fit.spread(robust, weights) for fit in fits]
        outputs, freedom = len(estimates) // len(fits), spreads[0].freedom
        roots = [fit.by_term(each.root, outputs) for fit, each in zip(fits, spreads, strict=True)]
        errors = np.concatenate([np.linalg.norm(root, axis=0) for root in roots])
        errors = errors[:, -len(terms) :]
        collinear, exact = fits[0].collinear, np.array([each.dispersion == 0 for each in spreads])
        errors[(errors == 0) & ~exact[:, None] | np.isin(terms, list(collinear))] = np.nan
        index = pd.Index(terms)
        if outputs > 1:
            estimates, errors = estimates[1:] - estimates[0], errors[1:]
            labels = vars(self)["classes_"][1:]
            index = pd.MultiIndex.from_product([labels, terms], names=["class", "term"])
        elif len(fits) > 1:
            index = pd.MultiIndex.from_product([range(len(fits)), terms], names=["target", "term"])
        coef, errors, width = estimates.ravel(), errors.ravel(), -special.stdtrit(freedom, tail)
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = coef / errors
        table = {"coef": coef, "std_err": errors, "statistic": statistic}
        table["p_value"] = 2 * special.stdtr(freedom, -np.abs(statistic))
        table |= {"lower": coef - width * errors, "upper": coef + width * errors}
        frame = pd.DataFrame(table, index)
        if collinear:
            names = [", ".join(collinear.get(term, ())) for term in terms]
            frame["collinear_with"] = names * len(estimates)
        return frame

    def confidence_ellipsoid(
        self,
        level: float = 0.95,
        terms: list[str] | None = None,
        robust: bool | str = False,
        weights: str | None = None,
    ) -> Ellipsoid:
        """Return the joint confidence region of some terms, by default all of ``summary``'s."""
        fit, tail, (names, estimates) = self._only("An ellipsoid"), _tail(level), self._estimates()
        for term in (terms := names if terms is None else list(terms)):
            if term not in names or term in fit.collinear or terms.count(term) > 1:
                cause = "is collinear with others" if term in fit.collinear else "is not one term"
                raise InputError(f"{term!r} {cause}. Choose the terms from those of summary().")
        places, spread = [names.index(term) for term in terms], fit.spread(robust, weights)
        root = fit.by_term(spread.root, 1)[:, 0, -len(names) :][:, places]
        triangle, count = np.asarray(np.linalg.qr(root, mode="r")), len(places)
        if not (count and len(triangle) == count and triangle.diagonal().all()):
            raise InputError("These terms have no joint uncertainty, so there is no ellipsoid.")
        square = special.chdtri(count, 2 * tail)
        if np.isfinite(spread.freedom):
            square = count * special.fdtri(count, spread.freedom, 1 - 2 * tail)
        root = np.linalg.inv(triangle).T / np.sqrt(square)
        return Ellipsoid(estimates[0, places], root, names=terms)

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str | None = None,
        *,
        offset: Any = None,
        robust: bool | str = False,
        weights: str | None = None,
    ) -> FloatArray:
        """Return a lower and an upper limit for each row, as two columns.

        ``kind="observation"`` covers a new response of weight 1, and ``"mean"`` its mean. The
        default is the former, except for classes. For counts and amounts, an observation's limits
        are its quantiles at the two ends of the mean's interval, which errs on the wide side.
        """
        fit, tail = self._only("An interval"), _tail(level)
        name, spread = vars(self)["family_"], fit.spread(robust, weights)
        family = None if name == "gaussian" else family_of(name)
        kind = kind or ("mean" if family and family.has_classes else "observation")
        observed = checks.check_choice("kind", kind, ["observation", "mean"]) == "observation"
        fitted, X = self._linear(X, offset).ravel(), checks.check_matrix(X)
        X, root = X.tocsr() if sparse.issparse(X) else X, fit.by_column(spread.root, 1)[:, 0]
        variances, height = np.empty(len(fitted)), 200_000 // X.shape[1] + 1
        for top in range(0, len(fitted), height):
            tile = X[top : top + height]
            centred = (tile.toarray() if sparse.issparse(tile) else tile) - fit.means
            moves = centred @ root[:, :-1].T + root[:, -1]
            variances[top : top + height] = np.square(moves).sum(axis=1)
        variances += spread.dispersion * (observed and family is None)
        widths = -special.stdtrit(spread.freedom, tail) * np.sqrt(variances)
        low, high = fitted - widths, fitted + widths
        if family is not None:
            low, high = family.mean(low), family.mean(high)
            if observed:
                low = family.interval(low, spread.dispersion, tail)[0]
                high = family.interval(high, spread.dispersion, tail)[1]
        return np.column_stack([low, high])

    def _uncertainty(self) -> list[Uncertainty]:
        check_is_fitted(self)
        if (fits := vars(self)["uncertainty_"]) is None:
            raise InputError(
                "Standard errors are for unpenalised fits without bounds, with fewer columns than "
                f"rows and at most {MOST_TERMS:,} coefficients."
            )
        return fits

    def _only(self, what: str) -> Uncertainty:
        fits = self._uncertainty()
        if len(np.atleast_2d(self.coef_)) > 1:
            raise InputError(f"{what} needs a fit of one target, or of two classes.")
        return fits[0]

    def _estimates(self) -> tuple[list[str], FloatArray]:
        """Return the terms' names, and a row of their estimates for each output."""
        coef = np.atleast_2d(self.coef_)
        names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(coef.shape[1])]))
        if not self.fit_intercept:
            return names, coef
        return ["Intercept", *names], np.column_stack([np.ravel(self.intercept_), coef])


def _tail(level: Any) -> float:
    if checks.check_number("level", level, 0, 1) in (0, 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
    return (1 - level) / 2
