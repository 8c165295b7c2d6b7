"""The numerator and the denominator, encoded and ready to fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dre_bench.common.holdout import pick_rows
from dre_bench.common.sampling import Sampling
from dre_bench.protocol import Array, Sides
from dre_bench.reading.kinds import Kind
from dre_bench.reading.table import Remarks, Table
from dre_bench.weighting.encoding.columns import Categorical, Column, Number
from dre_bench.weighting.encoding.description import column_notes, describe_column
from dre_bench.weighting.encoding.features import Encoding
from dre_bench.weighting.encoding.margins import Margin
from dre_bench.weighting.encoding.suspects import suspicions

Codes = tuple[list[np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Pair:
    samples: Sides  # encoded
    sampling: Sampling
    encoding: Encoding
    codes: Codes  # for each side and column, every row's position in the column's `labels`
    order: tuple[str, ...]  # the feature columns, in the denominator's order
    usable: np.ndarray  # which of the denominator's rows are in the sample
    weightless: Table  # the denominator's rows that were left out only because their sampling weight is 0
    ids: pd.DataFrame  # for every denominator row
    remarks: Remarks
    outcomes: dict[str, Array]  # name -> its values on the denominator's usable rows
    population: float  # how many units each numerator row stands for: 1 without counts, and infinite for shares
    margins: tuple[Margin, ...] = ()  # if the target is margins, the numerator's rows are the denominator's, raked
    is_stratified: bool = False  # whether the target is cells to post-stratify on, encoded so that no two look alike

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.encoding.columns]

    @property
    def is_matched_directly(self) -> bool:
        """Whether the weights come from the target's margins or cells, with no method fitted."""
        return bool(self.margins) or self.is_stratified

    def answering(self, name: str) -> "Pair":
        """Keep this outcome alone, and the denominator's rows that have a value for it."""
        values = self.outcomes[name]
        answered = ~np.isnan(values)
        whole_numerator = np.arange(len(self.samples.numerator))
        return replace(self.take([whole_numerator, answered]), outcomes={name: values[answered]})

    def sampled(self, limit: int, rng: np.random.Generator) -> "Pair":
        """Subsample each side to at most ``limit`` rows, in random order."""
        fewer = self.take(pick_rows(self.samples, limit, rng))
        if len(self.samples.numerator) > limit:  # random rows have sampling error, whatever they were drawn from
            return replace(fewer, population=min(self.population, 1.0))
        return fewer

    def take(self, rows: Sequence[np.ndarray]) -> "Pair":
        """Keep these rows of each side. ``usable``, ``ids`` and ``outcomes`` then no longer line up with them."""
        samples = Sides(self.samples.numerator[rows[0]], self.samples.denominator[rows[1]])
        numerator_codes = [codes[rows[0]] for codes in self.codes[0]]
        denominator_codes = [codes[rows[1]] for codes in self.codes[1]]
        sampling = self.sampling.take(rows)
        return replace(self, samples=samples, sampling=sampling, codes=(numerator_codes, denominator_codes))


def encode(
    tables: Sequence[Table], kinds: dict[str, Kind], for_weights: bool, seed: int, remarks: Remarks
) -> tuple[Sides, Encoding, Codes]:
    """Learn an encoding from both tables and apply it. Notes and warnings are added to ``remarks``."""
    encoding = learn_encoding(tables, kinds, for_weights)
    samples, codes = encode_with(encoding, tables, for_weights, seed, remarks)
    return samples, encoding, codes


def learn_encoding(tables: Sequence[Table], kinds: dict[str, Kind], for_weights: bool) -> Encoding:
    return Encoding(tuple(_learn(name, kind, tables, for_weights) for name, kind in kinds.items()))


def encode_with(
    encoding: Encoding, tables: Sequence[Table], for_weights: bool, seed: int, remarks: Remarks
) -> tuple[Sides, Codes]:
    """Apply an encoding to both tables, and say in ``remarks`` how each column was read."""
    cells = encoding.read(tables[0]), encoding.read(tables[1])
    samples = Sides(*map(encoding.encode, cells))
    if for_weights:
        encoding.fill_from_similar_rows(samples.numerator, cells[0], np.random.default_rng(seed))
    for column, *sides in zip(encoding.columns, *cells, strict=True):
        remarks.readings[column.name] = describe_column(column, sides)
        for note in column_notes(column, sides, tables, for_weights):
            remarks.note(note)
        if isinstance(column, Number):
            remarks.warnings += suspicions(column.name, column.scale, tables)
    numerator_codes = [found.codes for found in cells[0]]
    denominator_codes = [found.codes for found in cells[1]]
    return samples, (numerator_codes, denominator_codes)


def _learn(name: str, kind: Kind, tables: Sequence[Table], for_weights: bool) -> Column:
    if kind == "number" or kind == "date":
        return Number.learn(name, kind, tables, for_weights)
    return Categorical.learn(name, tables, for_weights)
