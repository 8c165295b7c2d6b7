"""What `auto` blended in release 0.1, which `auto:extended=false` still does."""

from dre_bench.methods.blend.candidates import CANDIDATES, Candidate
from dre_bench.methods.kliep import KLIEP
from dre_bench.methods.logistic import Logistic

_LIGHT = {"selection_rows": 4000}
FIRST_CANDIDATES = {
    "logistic": Candidate(Logistic(penalty="l1", folds=3), _LIGHT),
    "quadratic logistic": Candidate(Logistic(penalty="l1", degree=2, folds=3), _LIGHT, most_cells=4_000_000),
    "gaussian": CANDIDATES["gaussian"],
    "kliep": Candidate(KLIEP(folds=3, selection_rows=2000)),
    "boosting": CANDIDATES["boosting"],
    "gan": CANDIDATES["gan"],
}
