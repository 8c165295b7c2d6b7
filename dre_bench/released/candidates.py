"""What `auto` blended in release 0.1 (`extended=false`) and in release 0.2 (`extended=true`)."""

from dataclasses import replace
from functools import partial

from dre_bench.methods.blend.candidates import BOOSTING, FITTED_LAWS, Candidate
from dre_bench.methods.boosting import Boosting
from dre_bench.methods.gan import GAN
from dre_bench.methods.gaussian import Gaussian
from dre_bench.methods.kliep import KLIEP
from dre_bench.methods.logistic import Logistic

_logistic = partial(Logistic, penalty="l1", folds=3, solver="liblinear")
_LIGHT = {"selection_rows": 4000}
_LIGHTER = _LIGHT | {"sparse_steps": 8}
_FIRST = {
    "logistic": Candidate(_logistic(), _LIGHT),
    "quadratic logistic": Candidate(_logistic(degree=2), _LIGHT, most_cells=4_000_000),
    "gaussian": Candidate(Gaussian(), most_columns=400),
    "kliep": Candidate(KLIEP(folds=3, selection_rows=2000)),
    "boosting": replace(BOOSTING, method=Boosting(must_split=False), refit=False),
    "gan": Candidate(
        GAN(epochs=100, patience=10, learning_rate=2e-3, averaging=0.95),
        {"batch_size": 512, "epochs": 40, "patience": 5, "learning_rate": 4e-3, "averaging": 0.9},
        most_cells=500_000,
    ),
}
_SECOND = {
    **FITTED_LAWS,
    "logistic": Candidate(_logistic(), _LIGHTER),
    "quadratic logistic": Candidate(_logistic(degree=2, relaxed=True), _LIGHTER, most_cells=4_000_000),
    **{name: _FIRST[name] for name in ("gaussian", "boosting", "gan")},
}
EARLIER_CANDIDATES = {False: _FIRST, True: _SECOND}
