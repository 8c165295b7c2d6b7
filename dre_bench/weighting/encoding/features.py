"""Encode a whole table as a matrix of features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre_bench.protocol import Array
from dre_bench.reading.limits import MOST_FEATURES, require_cells
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import Categorical, Cells, Column, unmarked_missing

_MOST_DONORS, _PREDICTORS, _NEIGHBOURS = 2000, 8, 5


@dataclass(frozen=True)
class Encoding:
    columns: tuple[Column, ...]

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def spans(self) -> list[slice]:
        """For each table column, the slice of the matrix that holds its features."""
        ends = np.cumsum([0, *(len(column.features) for column in self.columns)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    def without_private_labels(self) -> "Encoding":
        return Encoding(tuple(x.without_private_labels() if isinstance(x, Categorical) else x for x in self.columns))

    def read(self, table: Table) -> list[Cells]:
        return [column.read(table) for column in self.columns]

    def encode(self, cells: Sequence[Cells]) -> Array:
        spans = self.spans
        shape = len(cells[0].codes), spans[-1].stop
        if shape[1] > len(self.columns):
            require_cells("With an indicator for each category, a table", *shape, MOST_FEATURES)
        matrix = np.empty(shape)
        for column, found, span in zip(self.columns, cells, spans, strict=True) if len(matrix) else ():
            matrix[:, span] = column.encode(found)
        return matrix

    def fill_from_similar_rows(self, matrix: Array, cells: Sequence[Cells], rng: np.random.Generator) -> None:
        """Impute, in place, each missing value that has no indicator, by copying from a similar row.

        Filling them all with one value would make a spike that the other sample lacks, which acts like an indicator.
        """
        for column, found, span in zip(self.columns, cells, self.spans, strict=True):
            missing = unmarked_missing(column, found)
            if missing.any() and not missing.all():
                donors = rng.permutation(np.flatnonzero(~missing))[:_MOST_DONORS]
                matrix[missing, span] = matrix[_nearest(matrix, span, np.flatnonzero(missing), donors, rng), span]


def _nearest(matrix: Array, span: slice, rows: np.ndarray, donors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of ``rows``, pick one of its nearest donors at random.

    Distance is measured in the features that correlate most with those in ``span``.
    """
    from scipy.spatial import KDTree

    known = matrix[donors]
    center, spread = known.mean(0), np.where(np.ptp(known, axis=0) > 0, known.std(0), np.inf)
    known = (known - center) / spread
    relevance = np.abs(known.T @ known[:, span]).max(1) / len(donors)
    relevance[span] = 0
    best = np.argsort(-relevance, kind="stable")[:_PREDICTORS]
    wanted = (matrix[np.ix_(rows, best)] - center[best]) / spread[best]
    # A little noise breaks ties. Otherwise the same few donors would serve every row of a category.
    offered, asked = (x * relevance[best] + rng.normal(0, 1e-3, x.shape) for x in (known[:, best], wanted))
    count = min(_NEIGHBOURS, len(donors))
    neighbours = np.reshape(KDTree(offered).query(asked, count)[1], (len(rows), count))
    return np.asarray(donors[neighbours[np.arange(len(rows)), rng.integers(count, size=len(rows))]])
