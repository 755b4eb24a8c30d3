"""``residue_graph``: the graphical lasso on a protein's fluctuations."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from tightfit.core.errors import InputError
from tightfit.features.protein import CUTOFF, Structure
from tightfit.graphical.graphical_lasso import GraphicalLasso
from tightfit.graphical.graphical_lasso_cv import GraphicalLassoCV
from tightfit.graphical.sizing import alpha_for_edges

_FOLDS = 5


def residue_graph(
    structure: Structure,
    alpha: float | None = None,
    *,
    criterion: str | None = None,
    cutoff: float | None = None,
    **options: Any,
) -> GraphicalLasso | GraphicalLassoCV:
    """Fit a network of residues to the correlations of their movements.

    Unless ``structure.is_ensemble()``, the movements are an elastic network model's. The graph then
    reflects that model's contacts and is not an observation.

    Parameters
    ----------
    structure : Structure
    alpha : float, optional
        The penalty. For one structure, the default gives about as many edges as there are contacts.
    criterion : {"ebic", "cv"}, optional
        How an ensemble chooses alpha. The default is ``"ebic"``, with three rows for each model.
    cutoff : float, optional
        The reach of the elastic network's springs. The default is 8 angstroms.
    **options
        ``tol``, ``max_iter``, ``time_limit``, ``n_jobs`` and ``verbose``, for the estimator.
    """
    if not structure.is_ensemble():
        if criterion is not None:
            raise InputError("One structure has no observations for a criterion. Give alpha.")
        return _of_elastic_network(structure, alpha, CUTOFF if cutoff is None else cutoff, options)
    if cutoff is not None:
        raise InputError("A cutoff needs one structure, but this is an ensemble of models.")
    rows, models = _with_drift(structure.fluctuations()), len(structure.coordinates)
    if alpha is not None:
        return GraphicalLasso(alpha, **options).fit(rows)
    # A model's rows stay together, and so do a simulation's neighbouring frames.
    places = np.arange(len(rows)).reshape(models, -1)
    splits = KFold(min(_FOLDS, models)).split(places)
    folds = [(places[train].ravel(), places[test].ravel()) for train, test in splits]
    search = GraphicalLassoCV(criterion=criterion or "ebic", cv=folds, **options)
    return search.fit(rows, sample_weight=np.full(len(rows), 0.5))


def _with_drift(moves: pd.DataFrame) -> pd.DataFrame:
    """Return each row twice, moved as a whole in either direction, and standardised.

    Superposing makes the residues' moves total zero, a dependence that any criterion would chase
    to a complete graph. The drift gives that direction the mean variance of a residue.
    """
    values = moves.to_numpy()
    drift = values.std() / np.sqrt(values.shape[1]) * np.array([[1.0], [-1.0]])
    values = (values[:, None, :] + drift).reshape(-1, values.shape[1])
    return pd.DataFrame(values / values.std(axis=0), columns=moves.columns)


def _of_elastic_network(
    structure: Structure, alpha: float | None, cutoff: float, options: dict[str, Any]
) -> GraphicalLasso:
    covariance = structure.elastic_covariance(cutoff)
    scale = covariance.to_numpy().diagonal() ** -0.5
    correlations = covariance * np.outer(scale, scale)
    if alpha is None:
        began, limit = time.perf_counter(), options.get("time_limit")
        contacts = len(structure.contacts(cutoff))
        alpha = alpha_for_edges(correlations, contacts, limit and limit / 2, options.get("n_jobs"))
        options["time_limit"] = limit and max(limit - (time.perf_counter() - began), 0.0)
    return GraphicalLasso(alpha, covariance="precomputed", **options).fit(correlations)
