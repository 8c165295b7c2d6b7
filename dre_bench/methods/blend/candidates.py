"""The methods that `auto` tries, and which of them suit samples of a given shape. The slow ones come last."""

from dataclasses import replace
from typing import Any

from dre_bench.methods.blend.adapted_mixture import AdaptedMixture
from dre_bench.methods.blend.few_directions import FewDirections
from dre_bench.methods.blend.normal_scores import NormalScores
from dre_bench.methods.boosting import Boosting
from dre_bench.methods.gan import GAN
from dre_bench.methods.gaussian import Gaussian
from dre_bench.methods.kliep import KLIEP
from dre_bench.methods.logistic import Logistic
from dre_bench.methods.shared.base import Scaler
from dre_bench.protocol import Sides


class _OnNormalScores(FewDirections):
    def scaler(self, samples: Sides) -> Scaler:
        return NormalScores.of(samples)


BASIC: dict[str, Any] = {
    "logistic": Logistic(penalty="l1", folds=3),
    "quadratic logistic": Logistic(penalty="l1", degree=2, folds=3),
    "gaussian": Gaussian(),
    "kliep": KLIEP(folds=3, selection_rows=2000),
    "boosting": Boosting(),
    "gan": GAN(epochs=100, patience=10, learning_rate=2e-3, averaging=0.95),
}
EXTENDED: dict[str, Any] = {
    "few directions": FewDirections(),
    "few directions on normal scores": _OnNormalScores(),
    **{f"mixture of {count}": AdaptedMixture(components=count) for count in (1, 4, 8, 16, 32)},
    **{name: method for name, method in BASIC.items() if name != "kliep"},
    "quadratic logistic": replace(BASIC["quadratic logistic"], relaxed=True),
}
_MOST_PRODUCTS = 4_000_000  # of two columns, over all rows, which a mixture holds
_LARGE_ROWS, _LARGE_CELLS = 20_000, 500_000  # of both samples together
_LIGHTER: dict[str, dict[str, Any]] = {
    "logistic": {"selection_rows": 4000},
    "quadratic logistic": {"selection_rows": 4000},
    "boosting": {"learning_rate": 0.25, "rounds": 120, "patience": 5},
    "gan": {"batch_size": 512, "epochs": 40, "patience": 5, "learning_rate": 4e-3, "averaging": 0.9},
}
# Eight steps reach the optimum unless the columns are collinear, where the rest would take minutes.
# The fit then falls short, and the Gaussian candidates, which no mixing of columns troubles, take its place.
_LIGHTER_EXTENDED = _LIGHTER | {
    name: _LIGHTER[name] | {"sparse_steps": 8} for name in ("logistic", "quadratic logistic")
}


def suits(candidate: Any, samples: Sides) -> bool:
    """A mixture needs ten rows a side for each component and dimension, and room for the columns' products."""
    if not isinstance(candidate, AdaptedMixture):
        return True
    size: int = samples.numerator.shape[1] + 1
    products = sum(map(len, samples)) * size * (size + 1) // 2
    return min(map(len, samples)) >= 10 * size * candidate.components and products <= _MOST_PRODUCTS


def affordable(candidates: dict[str, Any], samples: Sides, extended: bool) -> dict[str, Any]:
    """Lighten or leave out what the samples' shape makes dear."""
    rows, columns = sum(map(len, samples)), samples.numerator.shape[1]
    cells = rows * columns
    too_dear = {
        "gan": cells > _LARGE_CELLS,
        "quadratic logistic": cells > 4_000_000,
        **dict.fromkeys(("gaussian", "few directions", "few directions on normal scores"), columns > 400),
        **dict.fromkeys(("mixture of 8", "mixture of 32"), rows >= _LARGE_ROWS),
    }
    lighter = _LIGHTER_EXTENDED if extended else _LIGHTER
    changes = lighter if cells > _LARGE_CELLS or rows > _LARGE_ROWS else {}
    return {name: replace(x, **changes.get(name, {})) for name, x in candidates.items() if not too_dear.get(name)}
