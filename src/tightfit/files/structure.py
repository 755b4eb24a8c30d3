"""``read_structure``: the C-alpha atoms of a PDB or mmCIF file."""

import os
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features.protein import Structure
from tightfit.files.source import read_text

_Place = tuple[str, str, int]  # The chain, the residue's number, and which use of the two it is.


def is_structure_file(path: str) -> bool:
    """Say whether a file's name is that of a structure, compressed or not."""
    return bool(re.search(r"\.(pdb\d*|ent|cif|mmcif|pdbx)(\.(gz|bz2|xz))?$", path, re.IGNORECASE))


def read_structure(path: str | os.PathLike[str], chains: Collection[str] = ()) -> Structure:
    """Read the C-alpha atom of each amino acid that is in every model of a file.

    Parameters
    ----------
    path : str or path
        A PDB or mmCIF file, which may end in ``.gz``, ``.bz2`` or ``.xz``, or ``-`` for standard
        input. Of an atom's alternative places, the first is taken.
    chains : collection of str
        The chains to keep. The default is all.
    """
    source = os.fspath(path)
    models = [atoms for model in _models(source) if (atoms := _alpha_carbons(model))]
    if not models:
        raise InputError(
            f"{source} has no C-alpha atom, so it is no PDB or mmCIF file of a protein."
        )
    wanted = {chains} if isinstance(chains, str) else set(chains)
    seen = {place: None for model in models for place in model}
    present = sorted({place[0] for place in seen})
    if unknown := sorted(wanted.difference(present)):
        raise InputError(f"{source} has no protein chain {unknown[0]!r}, only {listed(present)}.")
    places = [place for place in seen if not wanted or place[0] in wanted]
    shared = [place for place in places if all(place in model for model in models)]
    if not shared:
        raise InputError(f"No residue of {source} has the same chain and number in every model.")
    lost = len(places) - len(shared)
    return Structure(
        [models[0][place][0] for place in shared],
        np.array([[model[place][1] for place in shared] for model in models]),
        (f"Left out {counted(lost, 'residue')} that some models lack.",) if lost else (),
    )


def _models(source: str) -> list[Any]:
    try:
        import gemmi
    except ImportError:
        raise InputError("Protein structures need gemmi: pip install 'tightfit[protein]'") from None
    text = read_text(source)
    try:
        if re.match(r"(?:\s*#.*\n)*\s*data_", text, re.IGNORECASE):
            return list(gemmi.make_structure_from_block(gemmi.cif.read_string(text)[0]))
        # Some simulation programs end each frame with END, and old files number their lines.
        frames = re.split(r"(?m)^END[ \t]*\r?$", text)
        return [
            model for each in frames for model in gemmi.read_pdb_string(each, max_line_length=72)
        ]
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{source} is not a sound PDB or mmCIF file: {error}") from None


def _alpha_carbons(model: Any) -> dict[_Place, tuple[str, list[float]]]:
    """Return each residue's name and position."""
    atoms: dict[_Place, tuple[str, list[float]]] = {}
    for chain in model:
        for residue in filter(_is_amino_acid, chain):
            number = str(residue.seqid)
            for atom in (each for each in residue if each.name == "CA"):
                use = 1  # Simulations often leave chains unnamed, and number each from 1.
                while (chain.name, number, use) in atoms:
                    use += 1
                if use == 1 or not atom.has_altloc():
                    name = f"{chain.name}:" * bool(chain.name) + residue.name + number
                    atoms[chain.name, number, use] = name + f"#{use}" * (use > 1), atom.pos.tolist()
    return atoms


def _is_amino_acid(residue: Any) -> bool:
    """Tell amino acids, also under a force field's names, from calcium and from ligands."""
    import gemmi

    known = gemmi.find_tabulated_residue(residue.name)
    if known is not None and known.is_amino_acid():
        return True
    return residue.het_flag != "H" and residue.name not in ("CA", "CAL", "CA2")
