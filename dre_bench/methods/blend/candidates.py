"""The methods that `auto` tries, and the sizes of data on which it tries each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

from dre_bench.methods.blend.adapted_mixture import AdaptedMixture
from dre_bench.methods.blend.few_directions import FewDirections
from dre_bench.methods.blend.normal_scores import NormalScores
from dre_bench.methods.boosting import Boosting
from dre_bench.methods.contrastive import Contrastive
from dre_bench.methods.ensemble import Ensemble
from dre_bench.methods.gan import GAN
from dre_bench.methods.gaussian import Gaussian
from dre_bench.methods.logistic import Logistic
from dre_bench.methods.shared.base import Scaler
from dre_bench.protocol import Sides

CHOICE_ROWS = 20_000  # a side: the most on which all candidates are tried
_MOST_CELLS = 12_000_000
_MOST_CELLS_TO_REFIT = 24_000_000
_LARGE_ROWS = 20_000
_LARGE_CELLS = 500_000


@dataclass(frozen=True)
class Candidate:
    """A method that `auto` may try. Its limits on rows and cells count both samples together."""

    method: Any
    lighter: Mapping[str, Any] = field(default_factory=dict)  # its settings for large samples
    least_rows: int = 0
    most_rows: float = inf
    most_columns: float = inf
    most_cells: float = inf
    large_rows: int = _LARGE_ROWS  # above which it is lightened
    refit: bool = False  # on all rows, once it is chosen
    on_many_rows: Mapping[str, Any] = field(default_factory=dict)  # its settings above `CHOICE_ROWS`

    def sized(self, rows: int, columns: int) -> Any:
        """Return the method, with its lighter settings if the samples are large."""
        is_large = rows * columns > _LARGE_CELLS or rows > self.large_rows
        return replace(self.method, **self.lighter) if is_large else self.method

    def rows_to_refit(self, samples: Sides) -> int:
        """Return the most rows of each sample that it can afford, once it is chosen."""
        most = min(self.most_rows, min(self.most_cells, _MOST_CELLS_TO_REFIT) / samples.numerator.shape[1])
        return int(max(most / 2, most - min(map(len, samples))))

    def takes(self, rows: int, columns: int) -> bool:
        return (
            self.least_rows <= rows <= self.most_rows
            and columns <= self.most_columns
            and rows * columns <= self.most_cells
        )


def affordable(candidates: Mapping[str, Candidate], samples: Sides) -> dict[str, Any]:
    """Return the methods to try on these samples. Costly ones get lighter settings, or are left out."""
    rows = sum(map(len, samples))
    columns = samples.numerator.shape[1]
    return {
        name: candidate.sized(rows, columns) for name, candidate in candidates.items() if candidate.takes(rows, columns)
    }


def affordable_rows(columns: int, most: int = CHOICE_ROWS) -> int:
    """Return the most rows per sample that the cell budget allows."""
    return min(most, max(_MOST_CELLS // (2 * columns), 1000))


def rows_to_refit(columns: int) -> int:
    """Return the most rows per sample that are used once the candidates are chosen."""
    return max(_MOST_CELLS_TO_REFIT // (2 * columns), 1000)


class _OnNormalScores(FewDirections):
    def scaler(self, samples: Sides) -> Scaler:
        return NormalScores.of(samples)


# On collinear columns the sparse fits fall short in these steps, and the dense one takes their place.
_LIGHT_LOGISTIC = {"selection_rows": 4000, "sparse_steps": 15}
_network = partial(GAN, epochs=100, patience=10, learning_rate=2e-3, averaging=0.95)
_light_network = partial(GAN, batch_size=256, epochs=40, patience=4, learning_rate=3e-3, averaging=0.9)
_MANY_ROWS = 3000

# The slow ones come last.
CANDIDATES = {
    "few directions": Candidate(FewDirections(), most_columns=400),
    "few directions on normal scores": Candidate(_OnNormalScores(), most_columns=400),
    "mixture of 1": Candidate(AdaptedMixture(components=1)),
    "mixture of 4": Candidate(AdaptedMixture(components=4)),
    "mixture of 8": Candidate(AdaptedMixture(components=8), most_rows=_LARGE_ROWS - 1),
    "mixture of 16": Candidate(AdaptedMixture(components=16)),
    "mixture of 32": Candidate(AdaptedMixture(components=32), most_rows=_LARGE_ROWS - 1),
    "dense logistic": Candidate(Logistic(penalty="l2", folds=3), lighter=_LIGHT_LOGISTIC),
    "logistic": Candidate(Logistic(penalty="l1", folds=3), lighter=_LIGHT_LOGISTIC),
    "quadratic logistic": Candidate(
        Logistic(penalty="l1", degree=2, folds=3, relaxed=True), lighter=_LIGHT_LOGISTIC, most_cells=2_000_000
    ),
    "gaussian": Candidate(Gaussian(), most_columns=400),
    "boosting": Candidate(
        Boosting(pairings=0), lighter={"learning_rate": 0.25, "rounds": 120, "patience": 5}, refit=True
    ),
    "gan": Candidate(_network(), most_rows=_MANY_ROWS - 1, most_cells=_LARGE_CELLS),
    "networks": Candidate(
        Ensemble(of=_network, members=3),
        lighter={"of": _light_network},
        least_rows=_MANY_ROWS,
        most_cells=4_000_000,
        large_rows=10_000,
        refit=True,
        on_many_rows={"members": 1},  # the folds' networks are averaged anyway
    ),
    "contrastive": Candidate(
        Contrastive(patience=8), lighter={"epochs": 50, "patience": 4}, large_rows=10_000, refit=True
    ),
}
CORRECTION = "correcting trees"  # which follow the blend on many rows
# For reports on users' tables.
PURPOSES = {
    "few directions": "a change in a few of many columns",
    "few directions on normal scores": "a change in a few skewed columns",
    **{name: "clusters, curves and heavy tails" for name in CANDIDATES if name.startswith("mixture")},
    "dense logistic": "shifted means",
    "logistic": "a few shifted means",
    "quadratic logistic": "shifted means and changed spreads",
    "gaussian": "near-Gaussian samples",
    "boosting": "steps and categories",
    "gan": "any smooth difference",
    "networks": "any smooth difference",
    "contrastive": "paired data",
    CORRECTION: "peaks, steps and whatever else is left",
}
