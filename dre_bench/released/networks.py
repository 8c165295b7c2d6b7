"""A trained network, as earlier releases pickled it."""

from functools import partial
from typing import Any

from dre_bench.methods.neural.fused_perceptron import predict
from dre_bench.protocol import Array


class Trained:
    function: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "layers" in state:  # release 0.1
            self.function = partial(predict, state["layers"])

    def __call__(self, x: Array) -> Any:
        return self.function(x)
