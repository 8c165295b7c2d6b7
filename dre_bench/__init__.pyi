from .bench.check import check as check
from .bench.export import export as export
from .bench.merge import merge as merge
from .bench.paper_table import table as table
from .bench.run import load_suite as load_suite, report as report, run as run
from .bench.verify import verify as verify
from .core_standing import leaderboard as leaderboard
from .methods.neural.method import NeuralMethod as NeuralMethod
from .methods.neural.path import PathMethod as PathMethod
from .methods.neural.settings import Step as Step
from .metrics.divergence import alpha_divergence as alpha_divergence
from .plugins.components import make_dataset as make_dataset, make_method as make_method, tuned as tuned
from .plugins.tasks import task as task
from .protocol import (
    Curves as Curves,
    Draw as Draw,
    InputError as InputError,
    Metric as Metric,
    Outcome as Outcome,
    PerDataset as PerDataset,
    Sides as Sides,
    Suite as Suite,
    Trend as Trend,
    use as use,
)
from .weighting.apply import apply as apply
from .weighting.compare import compare as compare
from .weighting.density_ratio import DensityRatio as DensityRatio
from .weighting.drift import drift as drift
from .weighting.weights import weights as weights

__version__: str
