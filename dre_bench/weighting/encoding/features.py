"""Encode a whole table as a matrix of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dre_bench.protocol import Array
from dre_bench.reading.limits import MOST_FEATURES, require_cells
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import Categorical, Cells, Column, unmarked_missing

_MOST_DONORS = 2000
_PREDICTORS = 8
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Encoding:
    columns: tuple[Column, ...]

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def spans(self) -> list[slice]:
        """For each table column, the slice of the matrix that holds its features."""
        widths = [len(column.features) for column in self.columns]
        ends = np.cumsum([0, *widths]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def without_private_labels(self) -> "Encoding":
        return Encoding(tuple(x.without_private_labels() if isinstance(x, Categorical) else x for x in self.columns))

    def read(self, table: Table) -> list[Cells]:
        return [column.read(table) for column in self.columns]

    def encode(self, cells: Sequence[Cells]) -> Array:
        spans = self.spans
        rows = len(cells[0].codes)
        width = spans[-1].stop
        if width > len(self.columns):
            require_cells("With an indicator for each category, a table", rows, width, most_columns=MOST_FEATURES)
        matrix = np.empty((rows, width))
        if not rows:
            return matrix
        for column, found, span in zip(self.columns, cells, spans, strict=True):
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
                chosen = _nearest(matrix, span, rows=np.flatnonzero(missing), donors=donors, rng=rng)
                matrix[missing, span] = matrix[chosen, span]


def _nearest(matrix: Array, span: slice, rows: np.ndarray, donors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of ``rows``, pick one of its nearest donors at random.

    Distance is measured in the features that correlate most with those in ``span``.
    """
    from scipy.spatial import KDTree

    known = matrix[donors]
    center = known.mean(axis=0)
    varies = np.ptp(known, axis=0) > 0
    spread = np.where(varies, known.std(axis=0), np.inf)
    known = (known - center) / spread
    relevance = np.abs(known.T @ known[:, span]).max(1) / len(donors)
    relevance[span] = 0
    best = np.argsort(-relevance, kind="stable")[:_PREDICTORS]
    wanted = (matrix[np.ix_(rows, best)] - center[best]) / spread[best]
    # A little noise breaks ties. Otherwise the same few donors would serve every row of a category.
    offered = known[:, best] * relevance[best]
    offered += rng.normal(0, 1e-3, offered.shape)
    asked = wanted * relevance[best]
    asked += rng.normal(0, 1e-3, asked.shape)
    count = min(_NEIGHBOURS, len(donors))
    _, neighbours = KDTree(offered).query(asked, k=count)
    neighbours = np.reshape(neighbours, (len(rows), count))
    picks = rng.integers(count, size=len(rows))
    return np.asarray(donors[neighbours[np.arange(len(rows)), picks]])
