"""How a protein's residues fluctuate: in an ensemble of models, or in an elastic network."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse, spatial
from scipy.sparse import csgraph

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed

CUTOFF = 8.0
MOST_RESIDUES = 10_000
_AXIS = re.compile(r"[_. ]x$|(?<=\d)x$|^x[_. ]|^x(?=\d)", re.IGNORECASE)
_STILL = 0.01  # In angstroms. Files round coordinates to a tenth of this.


@dataclass(frozen=True, eq=False)
class Structure:
    """The C-alpha atoms of a protein.

    Attributes
    ----------
    residues : list of str
        Names such as ``A:GLY12``.
    coordinates : ndarray
        Models x residues x 3, in angstroms.
    notes : tuple of str
        What was left out in reading, in sentences.
    """

    residues: list[str]
    coordinates: FloatArray
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        shape, count = self.coordinates.shape, len(self.residues)
        if shape[1:] != (count, 3) or not shape[0]:
            raise InputError(f"coordinates must be models x {count} x 3, not shape {shape}.")
        if not 3 <= count <= MOST_RESIDUES:
            raise InputError(
                f"The structure has {counted(count, 'residue')}, and a network needs from 3 to "
                f"{MOST_RESIDUES:,}."
            )
        if not (known := np.abs(self.coordinates) < 1e9).all():
            model, residue, _ = np.argwhere(~known)[0]
            raise InputError(
                f"A coordinate of {self.residues[residue]} in model {model + 1} is missing or huge."
            )

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Take a table with a row for each model, and x, y and z of each residue in turn."""
        numbers = frame.select_dtypes("number")
        names = [str(name) for name in numbers.columns]
        if len(names) % 3 or not names:
            raise InputError(
                f"Coordinates come as x, y and z of each residue, but {len(names):,} columns hold "
                "numbers. Drop the others."
            )
        residues = [_AXIS.sub("", name, count=1) for name in names[::3]]
        if all(name.endswith("x") for name in names[:2]):
            raise InputError(
                f"Coordinates come as x, y and z of each residue in turn, but {names[1]!r} "
                f"follows {names[0]!r}. Reorder the columns."
            )
        if residues[0] == names[0] or len(set(residues) - {""}) < len(residues):
            residues = [str(j + 1) for j in range(len(residues))]
        coordinates = numbers.to_numpy(np.float64).reshape(len(frame), len(residues), 3)
        text = [str(name) for name in frame.columns.difference(numbers.columns, sort=False)]
        notes = (f"Left out {counted(len(text), 'column')} as text: {listed(text)}.",)
        return cls(residues, coordinates, notes if text else ())

    def superposed(self) -> FloatArray:
        """Move each model rigidly as near to the mean of all as it can come, in least squares."""
        models = self.coordinates - self.coordinates.mean(axis=1, keepdims=True)
        mean = models[0]
        for _ in range(100):
            # Kabsch's rotation. Flipping the weakest axis keeps a model from being mirrored.
            left, _, right = np.linalg.svd(models.transpose(0, 2, 1) @ mean)
            left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
            models = models @ (left @ right)
            before, mean = mean, models.mean(axis=0)
            if np.abs(mean - before).max() < 1e-9:
                break
        return models

    def fluctuations(self) -> pd.DataFrame:
        """Return the superposed models' displacements from their mean, with a column per residue.

        A model gives three rows: x, y and z. The covariance of two columns is then proportional to
        the mean dot product of the displacements, which does not depend on the axes.
        """
        models = self.superposed()
        moves = (models - models.mean(axis=0)).transpose(0, 2, 1)
        return pd.DataFrame(moves.reshape(-1, len(self.residues)), columns=self.residues)

    def is_ensemble(self) -> bool:
        """Say whether the models differ in shape, and not only in place."""
        return len(self.coordinates) > 1 and self.fluctuations().to_numpy().std() > _STILL

    def contacts(self, cutoff: float = CUTOFF) -> IndexArray:
        """Return the pairs of residues within ``cutoff`` angstroms in the first model."""
        tree = spatial.KDTree(self.coordinates[0])
        return tree.query_pairs(checks.check_number("cutoff", cutoff, 0), output_type="ndarray")

    def elastic_covariance(self, cutoff: float = CUTOFF) -> pd.DataFrame:
        """Return the covariance in a Gaussian network model: one spring for each contact.

        It is the pseudo-inverse of the contact graph's Laplacian, so it follows from the first
        model's shape alone. It is no observation of movement.
        """
        d, pairs = len(self.residues), self.contacts(cutoff)
        springs = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(d, d))
        springs = (springs + springs.T).tocsr()
        if len(loose := np.flatnonzero(springs.sum(axis=0) == 0)):
            raise InputError(
                f"No other residue is within {cutoff:g} angstroms of "
                f"{listed([self.residues[j] for j in loose])}. Raise the cutoff."
            )
        # Each separate body can drift as a whole. Lifting those modes leaves a definite matrix.
        body = csgraph.connected_components(springs)[1]
        drift = (body[:, None] == body) / np.bincount(body)[body]
        covariance = linalg.inv(csgraph.laplacian(springs).toarray() + drift, overwrite_a=True)
        covariance -= drift
        return pd.DataFrame(covariance, self.residues, self.residues, copy=False)
