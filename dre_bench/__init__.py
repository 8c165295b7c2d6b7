"""A benchmark harness for density-ratio estimation. The names in ``__all__`` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dre_bench.released.moved import keep_old_names

if TYPE_CHECKING:
    from dre_bench.bench.check import check
    from dre_bench.bench.merge import merge
    from dre_bench.bench.paper_table import table
    from dre_bench.bench.run import load_suite, report, run
    from dre_bench.bench.standing.leaderboard import leaderboard
    from dre_bench.methods.neural.method import NeuralMethod
    from dre_bench.methods.neural.settings import Step
    from dre_bench.metrics.divergence import alpha_divergence
    from dre_bench.plugins.components import make_dataset, make_method, tuned
    from dre_bench.protocol import Curves, Draw, InputError, Metric, Outcome, PerDataset, Sides, Suite, Trend, use
    from dre_bench.weighting.apply import apply
    from dre_bench.weighting.compare import compare
    from dre_bench.weighting.density_ratio import DensityRatio
    from dre_bench.weighting.drift import drift
    from dre_bench.weighting.weights import weights

__version__ = "0.3.0"
__all__ = [
    "Curves",
    "DensityRatio",
    "Draw",
    "InputError",
    "Metric",
    "NeuralMethod",
    "Outcome",
    "PerDataset",
    "Sides",
    "Step",
    "Suite",
    "Trend",
    "alpha_divergence",
    "apply",
    "check",
    "compare",
    "drift",
    "leaderboard",
    "load_suite",
    "make_dataset",
    "make_method",
    "merge",
    "report",
    "run",
    "table",
    "tuned",
    "use",
    "weights",
]
_HOMES = {
    "DensityRatio": "weighting.density_ratio",
    "NeuralMethod": "methods.neural.method",
    "Step": "methods.neural.settings",
    "alpha_divergence": "metrics.divergence",
    "apply": "weighting.apply",
    "check": "bench.check",
    "compare": "weighting.compare",
    "drift": "weighting.drift",
    "leaderboard": "bench.standing.leaderboard",
    "load_suite": "bench.run",
    "make_dataset": "plugins.components",
    "make_method": "plugins.components",
    "merge": "bench.merge",
    "report": "bench.run",
    "run": "bench.run",
    "table": "bench.paper_table",
    "tuned": "plugins.components",
    "weights": "weighting.weights",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and worker start-up pay only for what they need.
    if name not in __all__:
        raise AttributeError(f"module 'dre_bench' has no attribute {name!r}")
    return getattr(import_module(f"dre_bench.{_HOMES.get(name, 'protocol')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


keep_old_names()
