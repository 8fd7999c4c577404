"""SMILES as graphs of atoms and bonds, through RDKit."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp

from aug_mae.errors import InputError
from aug_mae.progress import with_progress

# The element, then degree, charge, hydrogens, hybridisation, chirality, aromaticity and ring. They
# are the same for all files, so that a model reads any molecules, and must never change.
ATOM_CODES = [119, 7, 5, 5, 6, 3, 2, 2]
BOND_TYPES = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
FINGERPRINT_RADIUS = 2
FINGERPRINT_WIDTH = 2048
_HYBRIDISATIONS = {"SP": 1, "SP2": 2, "SP3": 3, "SP3D": 4, "SP3D2": 5}
_CHIRALITIES = {"R": 1, "S": 2}


def require_rdkit() -> None:
    if find_spec("rdkit") is None:
        raise InputError(
            "Reading SMILES needs RDKit. Install the extra, as by pip install '.[molecules]' in "
            "the project's folder, or pip install rdkit."
        )


def parse(smiles: str) -> Any:
    """RDKit's molecule, or None if the string is not one."""
    from rdkit import Chem, rdBase

    options = Chem.SmilesParserParams()
    options.parseName = False  # Else a stray space would cut the molecule short.
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles.strip(), options) if smiles.isascii() else None
    return molecule if molecule is not None and molecule.GetNumAtoms() else None


@dataclass(frozen=True, eq=False)
class Molecules:
    """The valid ones side by side, with each bond once.

    Attributes:
        is_valid: For each string.
        bonds: Each one's type as one-hot, and whether it is conjugated and in a ring.
        scaffolds: Each molecule's Bemis-Murcko scaffold, if asked for.
        fingerprints: Its Morgan counts, likewise.
    """

    is_valid: np.ndarray
    atoms: np.ndarray
    offsets: np.ndarray
    ends: np.ndarray
    bonds: np.ndarray
    scaffolds: list[str]
    fingerprints: sp.csr_array | None

    @classmethod
    def of(cls, strings: Sequence[str], for_scores: bool) -> "Molecules":
        from rdkit.Chem import rdFingerprintGenerator

        morgan = rdFingerprintGenerator.GetMorganGenerator(
            FINGERPRINT_RADIUS, fpSize=FINGERPRINT_WIDTH
        )
        is_valid, offsets, scaffolds, counts = np.zeros(len(strings), bool), [0], [], []
        atoms, bonds = [np.empty((0, len(ATOM_CODES)), np.int8)], [np.empty((0, 5), np.int32)]
        for row, smiles in enumerate(with_progress(strings, "Molecules")):
            if (molecule := parse(smiles)) is None:
                continue
            is_valid[row], size = True, molecule.GetNumAtoms()
            atoms.append(
                np.array([_codes(molecule.GetAtomWithIdx(i)) for i in range(size)], np.int8)
            )
            own = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
            bonds.append(
                np.array([_bond(bond, offsets[-1]) for bond in own], np.int32).reshape(-1, 5)
            )
            offsets.append(offsets[-1] + size)
            if for_scores:
                scaffolds.append(_scaffold(molecule))
                counts.append(morgan.GetCountFingerprint(molecule).GetNonzeroElements())
        table = np.concatenate(bonds)
        flags = np.hstack([table[:, 2:3] == np.arange(len(BOND_TYPES)), table[:, 3:]])
        return cls(
            is_valid,
            np.concatenate(atoms),
            np.array(offsets),
            table[:, :2].T,
            flags.astype(np.float32),
            scaffolds,
            _as_matrix(counts) if counts else None,
        )


def _codes(atom: Any) -> tuple[int, ...]:
    """Chirality is by the CIP rules, since RDKit's own tag follows how the string was written."""
    return (
        atom.GetAtomicNum(),
        min(atom.GetDegree(), 6),
        min(max(atom.GetFormalCharge(), -2), 2) + 2,
        min(atom.GetTotalNumHs(), 4),
        _HYBRIDISATIONS.get(atom.GetHybridization().name, 0),
        _CHIRALITIES.get(atom.GetProp("_CIPCode"), 0) if atom.HasProp("_CIPCode") else 0,
        atom.GetIsAromatic(),
        atom.IsInRing(),
    )


def _bond(bond: Any, first_atom: int) -> tuple[int, ...]:
    name = bond.GetBondType().name
    return (
        first_atom + bond.GetBeginAtomIdx(),
        first_atom + bond.GetEndAtomIdx(),
        BOND_TYPES.index(name) if name in BOND_TYPES else -1,
        bond.GetIsConjugated(),
        bond.IsInRing(),
    )


def _scaffold(molecule: Any) -> str:
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return str(MurckoScaffoldSmiles(mol=molecule, includeChirality=False))


def _as_matrix(rows: list[dict[int, int]]) -> sp.csr_array:
    columns = np.array([column for row in rows for column in row], np.int32)
    values = np.array([value for row in rows for value in row.values()], np.float32)
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sp.csr_array((values, columns, offsets), (len(rows), FINGERPRINT_WIDTH))
