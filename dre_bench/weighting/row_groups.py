"""Find which of ``DensityRatio``'s rows depend on each other: those in a given group, or else copies of one row."""

from typing import Any

import numpy as np
import pandas as pd

from dre_bench.common.samples import require_unmasked
from dre_bench.common.sampling import Groups
from dre_bench.protocol import InputError, Sides

_FEW_COPIES = 0.05  # of a sample's rows
_FEW_SHARED = 0.1  # of the distinct rows that repeat


def labels_of_groups(frame: pd.DataFrame, groups: Any) -> pd.DataFrame | None:
    """Return ``groups`` as columns of labels. Like ``y``, they go with the rows by position."""
    if groups is None:
        return None
    require_unmasked(groups, "groups")
    labels = np.asarray(groups, dtype=object)
    if labels.ndim not in (1, 2) or len(labels) != len(frame) or not labels.size:
        raise InputError(f"groups must hold a label for each of the {len(frame):,} rows. Its shape is {labels.shape}.")
    return pd.DataFrame(labels)


def group_numbers(labels: pd.DataFrame) -> np.ndarray:
    """Return each row's group number. A row that lacks a label is a group of its own."""
    codes = np.column_stack([pd.factorize(column)[0] for _, column in labels.items()])
    is_unlabelled = (codes < 0).any(axis=1)
    return np.where(is_unlabelled, -1 - np.arange(len(codes)), _row_numbers(codes))


def columns_holding(frame: pd.DataFrame, labels: pd.DataFrame | None) -> list[str]:
    """Name the columns that hold the groups' labels, from which a method would learn the groups by heart."""
    if labels is None:
        return []
    names = []
    for name, column in frame.items():
        values = pd.Series(column.to_numpy(object), dtype=object)
        if any(values.equals(given.astype(object)) for _, given in labels.items()):
            names.append(str(name))
    return names


def _row_numbers(rows: np.ndarray) -> np.ndarray:
    """Return a number for each row, which only its copies share."""
    _, numbers = np.unique(rows, axis=0, return_inverse=True)
    return numbers.ravel()  # in NumPy 2.0.0 their shape is (rows, 1)


def groups_of_copies(samples: Sides) -> Groups | None:
    """Make a group of each row and its copies, so that no copy of a training row is held out.

    Return None if copies are too few to matter. So too if the samples share many rows: the data are then discrete,
    and rows repeat by chance.
    """
    numbers = _row_numbers(np.concatenate(samples))
    numerator, denominator = np.split(numbers, [len(samples.numerator)])
    share_of_copies = max(1 - len(np.unique(side)) / len(side) for side in (numerator, denominator))
    shared = len(np.intersect1d(numerator, denominator))
    repeated = np.count_nonzero(np.bincount(numbers) > 1)
    if share_of_copies <= _FEW_COPIES or shared > _FEW_SHARED * repeated:
        return None
    return numerator, denominator
