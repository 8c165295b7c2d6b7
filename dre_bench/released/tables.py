"""Columns and results of `weights`, as earlier releases pickled them."""

from typing import Any

from dre_bench.weighting import weights
from dre_bench.weighting.encoding.columns import Categorical


class Category(Categorical):
    """It held scikit-learn's OneHotEncoder, on the codes."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (encoder := state.pop("encoder", None)) is not None:
            rare = encoder.infrequent_categories_[0]
            rare = set() if rare is None else set(rare.tolist())
            state["common"] = tuple(code for code in encoder.categories_[0].tolist() if code not in rare)
            state["rare"] = len(rare)
        vars(self).update(state)


class Weights(weights.Weights):
    def __setstate__(self, state: dict[str, Any]) -> None:
        absent_in_first = dict.fromkeys(("model", "distributions", "shares", "readings")) | {
            "notes": (),
            "cap_cost": "",
        }
        vars(self).update(absent_in_first | state)
