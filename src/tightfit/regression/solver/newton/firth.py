"""Firth's (1993) correction: the likelihood times Jeffreys' prior, whose maximum always exists."""

import math
import time
from typing import NamedTuple

import numpy as np
from scipy import linalg

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import whiten_gram
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses import hessian
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.solver.newton.maximum import DECREMENT, check_size
from tightfit.regression.solver.record import Solution

_MOST_STEPS = 500


class Corrected(NamedTuple):
    """The objective, its downhill gradient in the basis, and the whitener of the information."""

    objective: float
    pulls: FloatArray
    whitener: FloatArray


class FirthProblem:
    """Minimise the mean loss less ``log det(information) / 2`` over the total weight."""

    def __init__(self, loss: Likelihood, variables: IndexArray) -> None:
        check_size(len(variables))
        basis = hessian.independent_basis(loss.data, variables)
        if basis is None:
            raise InputError("X is too large for Firth's correction. Use a penalty.")
        self.loss, self.variables, self.basis = loss, variables, basis
        data, columns = loss.data, variables[variables < loss.data.n_columns]
        # The determinant is that of the summed information, in the user's units.
        units = np.append(data.scale[columns], np.ones(len(variables) - len(columns)))
        self._log_units = (
            _log_det(basis.matrix * units)
            - 2 * _log_det(basis.matrix)
            + len(basis.matrix) * math.log(data.total_weight)
        )

    def at(self, coef: FloatArray) -> Corrected | None:
        """Return the objective and its derivatives, or None where the information is singular."""
        loss, variables, data = self.loss, self.variables, self.loss.data
        plain = loss.expand(variables, coef, variables, self.basis)
        if not np.isfinite(plain.hessian).all() or not (white := whiten_gram(plain.hessian, 1e-14)):
            return None
        log_det = self._log_units - 2 * np.log(white.matrix.diagonal()).sum()
        root, columns = white.matrix @ self.basis.matrix, variables[variables < data.n_columns]

        def of_block(block: Block) -> FloatArray:
            values = loss.row_values(block, variables, coef[None])
            leverages = values.curvatures[0].copy()
            for rows, tile in data.tiles(block, columns):
                white_rows = tile @ root[:, : len(columns)].T + root[:, len(columns) :].sum(axis=1)
                leverages[0, rows] *= np.square(white_rows).sum(axis=1)
            skewness = loss.family.skewness(loss.family.mean(values.predictors[0]))
            return loss.pulls(block, variables, leverages * skewness)

        twice = 2 * data.total_weight
        pulls = self.basis.matrix @ (plain.correlations + data.rows.sum(of_block) / twice)
        return Corrected(plain.loss - log_det / twice, pulls, white.matrix)


def _log_det(rows: FloatArray) -> float:
    """Return ``log det(rows @ rows.T)``. Sorting and pivoting keep the digits of small columns."""
    order = np.argsort(-np.abs(rows).max(axis=0, initial=0.0))
    triangle = linalg.qr(rows.T[order], mode="r", pivoting=True)[0]
    return 2 * float(np.log(np.abs(triangle.diagonal())).sum())


def solve_firth(loss: Likelihood, variables: IndexArray, stop: StoppingRule) -> Solution:
    """Find a stationary point by scoring steps with a line search."""
    began, problem = time.perf_counter(), FirthProblem(loss, variables)
    coef, weight = loss.origin[variables], max(loss.data.total_weight, loss.data.rows.n_rows)
    here, steps = problem.at(coef), 0
    assert here is not None
    while True:
        step = (here.whitener @ here.pulls) @ here.whitener
        decrement = float(step @ here.pulls)
        done = decrement * weight <= DECREMENT * 1e-4 or steps >= min(stop.max_iter, _MOST_STEPS)
        if done or stop.out_of_time():
            break
        direction, length = step @ problem.basis.matrix, 1.0
        for _ in range(50):
            there = problem.at(coef + length * direction)
            if there and there.objective <= here.objective + 1e-13 * abs(here.objective):
                # The prior adds curvature that scoring leaves out, so a step may overshoot.
                if (slope := float(there.pulls @ step)) > -0.3 * decrement:
                    break
                length *= decrement / (decrement - slope)
            else:
                length /= 2
        else:
            break
        coef, here, steps = coef + length * direction, there, steps + 1
    size, seconds = max(abs(here.objective), loss.null_loss), time.perf_counter() - began
    proof = stop.assess_locally(here.objective, decrement / 2 / size, size, max(steps, 1), seconds)
    return Solution(variables, coef[None], [proof])
