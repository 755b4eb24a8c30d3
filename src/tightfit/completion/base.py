"""What every fitted model of ratings can do: score pairs, recommend, and take a new user."""

import warnings
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tightfit.completion import kernels
from tightfit.completion.entries import CHUNK
from tightfit.completion.factors import Factors
from tightfit.completion.ids import as_ids, check_pairs, in_order, locate, pair_names
from tightfit.completion.ratings import Ratings
from tightfit.core import threads
from tightfit.core.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from tightfit.core.checks import check_integer, check_number
from tightfit.core.errors import InputError
from tightfit.core.seeds import check_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CELLS = 5e8


class RatingsModel(BaseEstimator, ABC):
    """A score is ``mean_ + user effect + item effect + user factors . item factors``."""

    n_jobs: int | None
    random_state: Any
    cv_results_: pd.DataFrame

    def knows(self, pairs: Any) -> BoolArray:
        """Say for each pair whether both its user and its item have a rating.

        For any other pair, the score has only the mean and the effect that is known.
        """
        check_is_fitted(self)
        users, items = self._locate(pairs)
        if self.rated_ is None:
            return (users >= 0) & (items >= 0)
        known_users = np.append(np.diff(self.rated_.indptr) > 0, False)
        return known_users[users] & np.append(self.item_counts_ > 0, False)[items]

    def complete(self) -> FloatArray:
        """Return the score of every cell, with rows for ``users_`` and columns for ``items_``.

        Known cells hold their fitted values too, not their ratings.
        """
        check_is_fitted(self)
        if len(self.users_) * len(self.items_) > _MOST_CELLS:
            raise InputError(
                f"The whole matrix of {len(self.users_):,} x {len(self.items_):,} is above the "
                f"limit of {_MOST_CELLS:,.0f} cells. Use predict or recommend."
            )
        return self._score_rows(np.arange(len(self.users_)))

    def recommend(self, user: Any, n: int = 10) -> pd.DataFrame:
        """Return the ``n`` best items that a user has not rated, as ``item`` and ``score``.

        An unknown user gets the items with the largest effects.
        """
        check_is_fitted(self)
        self._warn_of_labels()
        return self._top(locate(self.users_, as_ids([user])), n)[1]

    def recommend_all(self, n: int = 10) -> pd.DataFrame:
        """Return every user's recommendations, as ``user``, ``item`` and ``score``."""
        check_is_fitted(self)
        self._warn_of_labels()
        users, frame = self._top(np.arange(len(self.users_)), n)
        frame.insert(0, "user", self.users_[users])
        return frame

    def add_user(self, user: Any, ratings: Any) -> Self:
        """Add a user from a few ratings, without a refit. Return the model.

        The user gets the best factors for the items as they stand. The certificate still
        describes the fit without this user.

        Parameters
        ----------
        user : id
            An id that has no ratings yet.
        ratings : dict or Series
            From item to rating. Items that the model does not know are left out.
        """
        check_is_fitted(self)
        if self.rated_ is None:
            raise InputError("add_user needs rated_, which a fit to partitions does not keep.")
        self._warn_of_labels()
        if not hasattr(ratings, "items"):
            raise InputError("ratings must be a dict or a Series, from item to rating.")
        if pd.isna(user) is True:
            raise InputError(f"The user must be an id, not {user!r}.")
        row = int(locate(self.users_, as_ids([user]))[0])
        if row >= 0 and self.rated_.indptr[row + 1] > self.rated_.indptr[row]:
            raise InputError(f"The user {user!r} already has ratings. Use another id, or refit.")
        names, given = [item for item, _ in ratings.items()], [r for _, r in ratings.items()]
        items = locate(self.items_, as_ids(names))
        if not (known := items >= 0).any():
            raise InputError(f"The model knows none of the items rated by {user!r}: {names[:5]}.")
        values = self._check_new(np.fromiter(given, object), names)
        effect, factors = self._fold_in(items[known], values[known])
        self._set_user(row, user, items[known], effect, factors)
        return self

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the singular values of the low-rank part, and return the axes."""
        from tightfit.completion.plots import plot_singular_values

        check_is_fitted(self)
        return plot_singular_values(self.singular_values_, ax)

    def plot_validation(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the held-out error at each penalty that ``"auto"`` tried, and return the axes."""
        from tightfit.completion.plots import plot_validation

        check_is_fitted(self)
        if not len(self.cv_results_):
            raise InputError("No penalty was tried on held-out ratings. Fit with 'auto'.")
        return plot_validation(
            self.cv_results_, getattr(self, f"{self.cv_results_.columns[0]}_"), ax
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        inputs = tags.input_tags
        inputs.two_d_array = False  # X holds ids or ratings, never columns of features.
        inputs.categorical = inputs.string = inputs.sparse = inputs.allow_nan = True
        return tags

    @abstractmethod
    def _check_new(self, ratings: AnyArray, items: list[Any]) -> FloatArray:
        """Return a new user's ratings as numbers."""

    @abstractmethod
    def _fold_in(self, items: IndexArray, ratings: FloatArray) -> tuple[float, FloatArray]:
        """Return the best effect and factors of a new user."""

    def _seed(self) -> int:
        return int(check_seed(self.random_state).integers(2**31))

    def _store(self, ratings: Ratings, factors: Factors) -> None:
        """Keep factors that are in the user's units, with no mean or effects so far."""
        P, Q = (np.ascontiguousarray(x) for x in ratings.turned(factors.P, factors.Q))
        self.users_, self.items_ = ratings.users.ids, ratings.items.ids
        self.user_factors_, self.item_factors_ = ratings.users.spread(P), ratings.items.spread(Q)
        self.rank_, self.singular_values_ = factors.rank, factors.sizes()
        self.mean_ = 0.0
        self.user_effects_: FloatArray = np.zeros(len(self.users_))
        self.item_effects_: FloatArray = np.zeros(len(self.items_))
        self.rated_ = ratings.pattern()
        counts = ratings.turned(ratings.entries.counts, ratings.entries.column_counts())
        self.item_counts_ = ratings.items.spread(counts[1])

    def _store_names(self, X: Any, y: Any) -> None:
        self.pair_names_ = None if y is None else pair_names(X)
        self.ignores_labels_ = y is None and _is_labelled(X)

    def _warn_of_labels(self) -> None:
        if getattr(self, "ignores_labels_", False):
            warnings.warn(
                "After fit(M), ids are row and column numbers, not the frame's labels. To use the "
                "labels, take known = M.stack().dropna() and call "
                "fit(known.index.to_frame(), known).",
                stacklevel=3,
            )

    def _locate(self, pairs: Any) -> tuple[IndexArray, IndexArray]:
        self._warn_of_labels()
        users, items = check_pairs(in_order(pairs, getattr(self, "pair_names_", None)))
        return locate(self.users_, users), locate(self.items_, items)

    def _score(self, pairs: Any) -> FloatArray:
        check_is_fitted(self)
        users, items = self._locate(pairs)
        out = np.empty(len(users))
        P, Q = (np.ascontiguousarray(x, float) for x in (self.user_factors_, self.item_factors_))
        with threads.using(self.n_jobs):
            threads.run_ranges(
                lambda *span: kernels.predict_pairs(users, items, P, Q, out, *span),
                len(out),
                len(out) * self.rank_,
            )
        out += np.where(users >= 0, self.user_effects_[users], 0)
        out += np.where(items >= 0, self.item_effects_[items], 0)
        return out + self.mean_

    def _score_rows(self, users: IndexArray) -> FloatArray:
        known = users[:, None] >= 0
        scores = (self.user_factors_[users] * known) @ self.item_factors_.T
        scores += self.item_effects_ + self.mean_
        scores += self.user_effects_[users, None] * known
        return scores

    def _top(self, users: IndexArray, n: int) -> tuple[IndexArray, pd.DataFrame]:
        """Return the best unrated items of each user in turn, beside the user's position."""
        n = min(check_integer("n", n, 0), len(self.items_))
        if (seen := self.rated_) is None:
            message = "A fit to partitions does not keep who rated what, so rated items may appear."
            warnings.warn(message, stacklevel=3)
            seen = sparse.csr_array((len(self.users_), len(self.items_)))
        starts, rated = seen.indptr.astype(np.intp), seen.indices.astype(np.int32, copy=False)
        items, scores = np.full((len(users), n), -1), np.full((len(users), n), -np.inf)
        height = max(CHUNK // 4 // len(self.items_), 32)

        def block(start: int) -> None:
            part = slice(start, start + height)
            table = self._score_rows(users[part])
            kernels.keep_best(table, users[part], starts, rated, items[part], scores[part])

        with threads.using(self.n_jobs):
            threads.run(block, range(0, len(users) if n else 0, height))
        found = items >= 0
        frame = pd.DataFrame({"item": self.items_[items[found]], "score": scores[found]})
        return users.repeat(found.sum(axis=1)), frame

    def _set_user(
        self, row: int, user: Any, items: IndexArray, effect: float, factors: FloatArray
    ) -> None:
        starts = self.rated_.indptr.copy()
        if row < 0:
            row, new = len(self.users_), pd.Index(as_ids([user]), tupleize_cols=False)
            same = new.dtype == self.users_.dtype
            self.users_ = (self.users_ if same else self.users_.astype(object)).append(new)
            self.user_factors_ = np.vstack([self.user_factors_, factors])
            self.user_effects_ = np.append(self.user_effects_, effect)
            starts = np.append(starts, starts[-1])
        self.user_factors_[row], self.user_effects_[row] = factors, effect
        columns = np.insert(self.rated_.indices, starts[row], items)
        starts[row + 1 :] += len(items)
        shape = len(self.users_), len(self.items_)
        self.rated_ = sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape)


def _is_labelled(M: Any) -> bool:
    """Say whether a frame has ids that are not its positions, as a pivoted table does."""
    if not isinstance(M, pd.DataFrame):
        return False
    axes = [M.index] if M.columns.name is None else M.axes
    return not all(axis.equals(pd.RangeIndex(len(axis))) for axis in axes)


def check_penalty(name: str, value: Any, low: float = 0) -> float | None:
    """Return a number of at least ``low``, or None for ``"auto"``."""
    if isinstance(value, str):
        if value == "auto":
            return None
        raise InputError(f"{name} must be 'auto' or a number, not {value!r}.")
    return check_number(name, value, low)
