"""Generated images with exact truth, where a convolutional network meets methods that ignore the pixels' layout."""

from functools import partial

from dre_bench.metrics import held_out, truth
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Suite, use

_task = partial(use, rows=10_000, test_rows=2000)

SUITE = Suite(
    name="images",
    title="Blobs and textures",
    methods=[
        use("gan", label="gan, convolutional", network=BuiltIn("convolutional")),
        use("gan", label="gan, perceptron"),
        "gaussian",
        "boosting",
        "kernel_logistic",
        "constant",
    ],
    datasets=[
        *(_task("blobs", label=f"blobs 16, KL {kl}", kl=kl) for kl in (0.1, 1, 2.5, 5)),
        _task("blobs", label="blobs 32, KL 2.5", size=32, kl=2.5),
        *(
            _task("textures", label=f"textures {size}, cutoff {cutoff}", size=size, numerator_cutoff=cutoff)
            for size in (16, 32)
            for cutoff in (2, 1)
        ),
    ],
    metrics=[truth.LOG_ERROR, truth.KL_ERROR, held_out.LOGISTIC_LOSS, truth.TRUE_KL, truth.PLUG_IN_KL],
    trials=3,
)
