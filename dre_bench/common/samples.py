"""Converting a caller's arrays and frames to finite float64 matrices with matching columns."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from dre_bench.common.sampling import Sampling
from dre_bench.protocol import Array, InputError, Sides

Columns = tuple[str, ...] | None
_PLAIN = (float, int, str, bytes, memoryview, np.generic, type(None))  # these hold no array


def column_key(name: object) -> str:
    """Normalise a column's name, so that names match whatever their letter case, spacing and Unicode form."""
    normal = unicodedata.normalize("NFKC", str(name))
    return "_".join(normal.casefold().split())


def require_distinct(names: Iterable[object], source: str) -> None:
    """Raise if two columns' names match."""
    counts = Counter(map(column_key, names))
    repeated = [key for key, count in counts.items() if count > 1]
    if repeated:
        raise InputError(f"{source} has more than one column named {repeated[0]!r}. Rename one.")


def match_columns(wanted: Sequence[str], found: Sequence[str], source: str, other: str) -> list[int]:
    """Return the position in ``found`` of each wanted name, or name what is missing and extra."""
    positions = {column_key(name): position for position, name in enumerate(found)}
    keys = {column_key(name) for name in wanted}
    missing = [name for name in wanted if column_key(name) not in positions]
    extra = [name for name in found if column_key(name) not in keys]
    faults = []
    if missing:
        faults.append(f"missing {missing}")
    if extra:
        faults.append(f"extra {extra}")
    if faults:
        raise InputError(f"The columns of {source} differ from those of {other}: {'; '.join(faults)}.")
    return [positions[column_key(name)] for name in wanted]


def require_unmasked(data: Any, source: str) -> None:
    """Refuse data with masked values. Converting it to an array would drop the mask and keep what it hides."""
    for array in _arrays_in(data):
        if np.count_nonzero(np.ma.getmask(array)):
            raise InputError(f"There are masked values in {source}. Leave out their rows, or fill them in.")


def require_dense(data: Any, source: str) -> None:
    """Refuse a sparse matrix or tensor, and a list of sparse rows."""
    for array in _arrays_in(data):
        if hasattr(type(array), "todense"):
            raise InputError(f"Samples must be dense, and there is a sparse matrix in {source}. Use .toarray().")
        if str(getattr(array, "layout", "")).startswith("torch.sparse"):
            raise InputError(f"Samples must be dense, and there is a sparse tensor in {source}. Use .to_dense().")


def _arrays_in(data: Any, depth: int = 4) -> Iterator[Any]:
    """Yield ``data`` and any arrays that it holds, as a list of rows does. No table is nested past ``depth``."""
    if isinstance(data, _PLAIN):
        return
    yield data
    if isinstance(data, Sequence):
        members = data
    elif getattr(data, "ndim", 0) > 0 and isinstance(getattr(data, "dtype", None), np.dtypes.ObjectDType):
        members = np.asarray(data).ravel().tolist()
    else:
        return
    # Asking only for the types keeps a long list of numbers quick.
    if depth and not all(issubclass(kind, _PLAIN) for kind in set(map(type, members))):
        for member in members:
            yield from _arrays_in(member, depth - 1)


def as_matrix(data: Any, source: str, columns: Columns = None, width: int | None = None) -> Array:
    """Return ``data`` as a finite float64 matrix, or raise an error that calls it ``source``.

    A frame's columns are put in the order of ``columns``. If ``width`` is given, there must be that many.
    """
    require_dense(data, source)
    require_unmasked(data, source)
    names = column_names(data, source)
    if names is not None and columns is not None:
        order = match_columns(columns, names, source, other="the numerator")
        data = data.iloc[:, order]
        names = columns
    matrix = _numbers(data, names, source)
    if matrix.ndim == 1 and width in (None, 1):
        matrix = matrix[:, None]
    if matrix.ndim != 2 or matrix.shape[1] == 0 or width not in (None, matrix.shape[1]):
        raise InputError(
            f"Expected {source} to have shape (rows, {width or 'columns'}), not {matrix.shape}. "
            "A flat array means one column."
        )
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        name = repr(names[column]) if names else column + 1
        raise InputError(f"In {source}, column {name}, row {row + 1} is {matrix[row, column]}, not finite.")
    return matrix


def as_sides(numerator: Any, denominator: Any) -> tuple[Sides, Columns]:
    """Return both samples as matrices with the same columns, and the columns' names if either is a frame."""
    columns = column_names(numerator, "the numerator")
    first = as_matrix(numerator, "the numerator")
    second = as_matrix(denominator, "the denominator", columns, width=first.shape[1])
    sides = Sides(first, second)
    if min(map(len, sides)) < 2:
        raise InputError(f"Each sample needs at least 2 rows; they have {len(sides[0])} and {len(sides[1])}.")
    return sides, columns or column_names(denominator, "the denominator")


def as_sampling(samples: Sides, weights: Any = None, groups: Any = None, split: Any = None) -> Sampling:
    """Check a caller's sampling weights, groups and split against the samples, and return them together."""
    columns = samples.numerator.shape[1]
    if split is not None and not (isinstance(split, Integral) and 0 < int(split) < columns):
        raise InputError(f"split must leave some of the {columns} columns on each side of it, and {split!r} does not.")
    one_per_row = [(len(side),) for side in samples]
    for name, given in {"sample_weights": weights, "groups": groups}.items():
        require_unmasked(given, name)
        if given is not None and [np.shape(side) for side in given] != one_per_row:
            raise InputError(f"{name} must be a pair of flat arrays, with a value for each row of each sample.")
    if weights is not None:
        weights = Sides(*(as_matrix(side, "sample_weights")[:, 0] for side in weights))
        if min(map(np.min, weights)) <= 0:
            raise InputError("sample_weights must be above 0. Leave out the rows that do not count.")
    if groups is not None:
        groups = np.asarray(groups[0]), np.asarray(groups[1])
    if split is not None:
        split = int(split)
    return Sampling(weights=weights, groups=groups, split=split)


def column_names(data: Any, source: str) -> Columns:
    """Return a frame's column names, which must be distinct, or None for anything else."""
    if not hasattr(data, "iloc") or data.ndim != 2:
        return None
    require_distinct(data.columns, source)
    return tuple(map(str, data.columns))


def _numbers(data: Any, names: Columns, source: str) -> Array:
    """Convert to a float64 array. It is always a copy, so that no method can change the caller's data."""
    if names is not None:
        for name, dtype in zip(names, data.dtypes, strict=True):
            if dtype.kind not in "biuf":
                raise InputError(f"In {source}, column {name!r} holds {dtype}, not numbers. Encode or drop it.")
        data = data.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        if np.iscomplexobj(data):
            raise ValueError("it holds complex numbers")
        return np.array(data, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {source} as a table of numbers: {error}") from None
