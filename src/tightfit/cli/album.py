"""The pictures in a folder, with their hue spectra and the labels that subfolders give them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tightfit.cli.output import note, shows_progress
from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.progress import progress
from tightfit.features.spectra import as_spectra, hue_weights
from tightfit.transport.distances import pairwise_emd
from tightfit.transport.likeness import vote

_TABLE = 2**22  # Distances that a vote holds at a time.


@dataclass(frozen=True)
class Album:
    """The pictures that could be read, and the names of the files that were ``skipped``."""

    paths: list[Path]
    names: list[str]
    labels: list[str | None]
    spectra: FloatArray
    skipped: list[str]

    @property
    def labelled(self) -> IndexArray:
        return np.flatnonzero([label is not None for label in self.labels])

    @property
    def classes(self) -> list[str]:
        return sorted({label for label in self.labels if label is not None})

    def classify(
        self, spectra: FloatArray, neighbours: int, leave_out: bool = False
    ) -> tuple[list[str], list[float]]:
        """Return labels and their shares of the vote. With ``leave_out``, voter i skips row i."""
        known = self.labelled
        classes, codes = np.unique([str(self.labels[k]) for k in known], return_inverse=True)
        voters, step = self.spectra[known], _TABLE // len(known) + 1
        labels, shares = [], []
        for start in range(0, len(spectra), step):
            distances = degrees_between(spectra[start : start + step], voters)
            if leave_out:
                np.fill_diagonal(distances[:, start:], np.inf)
            winners, share = vote(distances, codes, neighbours)
            labels += classes[winners].tolist()
            shares += share.tolist()
        return labels, shares

    def accuracy(self, neighbours: int) -> tuple[float, float]:
        """Return the leave-one-out accuracy, and that of always guessing the commonest label."""
        truth = np.array([self.labels[k] for k in self.labelled])
        guesses = self.classify(self.spectra[self.labelled], neighbours, leave_out=True)[0]
        chance = np.unique(truth, return_counts=True)[1].max() / len(truth)
        return float(np.mean(truth == guesses)), float(chance)


def degrees_between(spectra: FloatArray, others: FloatArray | None = None) -> FloatArray:
    """Return the mean angle by which hues must turn to make one spectrum into another."""
    return pairwise_emd(spectra, others, period=360)


def files_in(place: str) -> list[Path]:
    """List a folder and its subfolders, without hidden files. A file stands for itself."""
    if not os.path.isdir(place):
        return [Path(place)]
    files, seen = [], set()
    for folder, below, names in os.walk(place, onerror=_skip_folder, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # A link may lead round in a circle.
            below.clear()
            continue
        seen.add(real)
        below[:] = sorted(name for name in below if not name.startswith("."))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    return files


def read_album(files: Sequence[Path], bins: int, root: str | None = None) -> Album:
    """Read the files, and name those that fail. Names and labels are relative to ``root``."""
    with threads.using(None), progress("Reading", len(files), shows_progress()) as advance:

        def read(path: Path) -> FloatArray | str:
            try:
                return hue_weights(path, bins) if path.is_file() else f"{path} is not a file."
            except (InputError, OSError) as error:
                return str(error)
            finally:
                advance(1)

        found = threads.run(read, files)
    paths, names, labels, weights, skipped = [], [], [], [], []
    for path, result in zip(files, found, strict=True):
        shown = Path(os.fsencode(path.relative_to(root) if root else path).decode(errors="replace"))
        if isinstance(result, str):
            note(f"Skipped: {result}")
            skipped.append(shown.as_posix())
            continue
        if not result.any():
            note(f"{shown} has no colour, so its spectrum is flat.")
        paths.append(path)
        names.append(shown.as_posix())
        labels.append(shown.parts[0] if root and len(shown.parts) > 1 else None)
        weights.append(result)
    return Album(paths, names, labels, as_spectra(np.reshape(weights, (-1, bins))), skipped)


def _skip_folder(error: OSError) -> None:
    note(f"Skipped: Cannot read {error.filename}: {error.strerror}.")
