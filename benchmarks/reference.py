"""Refresh a reference run: python -m benchmarks.reference NAME [--method LABEL ...].

This computes what results/NAME lacks and ships its scores in the package. Once the run is whole, it also copies to
results/reference/NAME the files that the docs link to.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import dre_bench
from dre_bench.bench.harness import shipped
from dre_bench.bench.harness.chosen_rows import choose, filter_datasets
from dre_bench.bench.harness.plan import Plan, make_plan
from dre_bench.bench.harness.store import Store
from dre_bench.suites.core import TUNING_BUDGET

ROOT = Path(__file__).parents[1]
_LINKS = [f"standard_alpha_div:link={link}" for link in ("square", "relu", "identity")]
# Of far-apart, time_score and the tasks of 160 and 320 columns would each take longer than all the rest.
_QUICK = ["mdre", "telescoping", "gan", "gaussian", "mixture_ratio", "constant"]
_NARROW = [task.label for task in dre_bench.load_suite("far-apart").datasets if task.params.get("dim", 1) <= 80]
_PATHS = ["time_score", "dre_infinity", "diffusion_bridge", "secant", "constant"]
_PATH_TASKS = ["pairs 40", "pairs 80", "far Gaussians 2", "far Gaussians 20", "far mixtures 1"]
# The single methods with a search space whose default run of core averages under 2 s a trial.
_TUNED = [
    *("entropy", "neighbors", "kliep", "kmm", "logistic", "ulsif", "rulsif", "kernel_logistic", "boosting"),
    *("alpha_div", "standard_alpha_div", "gibbs_kl", "nnbd_lsif", "gan", "hellinger", "contrastive", "mine"),
    *("pearson", "kl", "bnre"),
]
RUNS: dict[str, dict[str, Any]] = {
    "core": {"suite": "core"},
    "core-tuned": {"suite": "core", "methods": _TUNED, "tune": TUNING_BUDGET},
    "table5": {"suite": "table5"},
    "table5-auto": {"suite": "table5", "methods": ["auto", "constant"], "trials": 10},
    "leaderboard": {"suite": "leaderboard"},
    "real": {"suite": "real", "trials": 10},
    "sample-size": {"suite": "sample-size"},
    "beyond-normal": {"suite": "beyond-normal", "trials": 5},
    "far-apart": {"suite": "far-apart", "methods": _QUICK, "where": {"label": _NARROW}, "trials": 5},
    "far-apart-paths": {"suite": "far-apart", "methods": _PATHS, "where": {"label": _PATH_TASKS}, "trials": 5},
    "images": {"suite": "images", "where": {"size": 16}, "trials": 5},
    "kernel-papers": {"suite": "kernel-papers", "trials": 10},
    "stability": {"suite": "stability", "trials": 10},
    "gradient-bias": {"suite": "gradient-bias", "trials": 10},
    "gradient-bias-links": {"suite": "gradient-bias", "trials": 10, "methods": _LINKS},
    "kl-sweep": {"suite": "kl-sweep", "trials": 5},
    "amazon": {"suite": "amazon"},
}
# Each run's rows that are not shipped for today's code, so that `--reference` computes them.
# The test of keys holds this list to the parts. Refresh a method's rows, and then take it out.
OUTDATED: dict[str, set[str]] = {}


def plan_of(name: str, data_dir: Path | None = None) -> Plan:
    options = RUNS[name]
    suite = replace(dre_bench.load_suite(options["suite"]), tune=options.get("tune"))
    methods = choose(suite.methods, options.get("methods", ()), ())
    datasets = filter_datasets(choose(suite.datasets, (), (), "dataset"), options.get("where", {}))
    return make_plan(suite, methods, datasets, options.get("trials", suite.trials), 0, data_dir)


def refresh(name: str, methods: list[str], folder: Path, data_dir: Path | None, keep: bool) -> None:
    options = {**RUNS[name], "methods": methods} if methods else RUNS[name]
    dre_bench.run(**options, data_dir=data_dir, out=folder, reference=keep, verbose=True)
    if not (methods or keep):
        (shipped.FOLDER / f"{name}.json.gz").unlink(missing_ok=True)  # so that it names no earlier run's provenance
    print("Wrote", shipped.ship(name, plan_of(name, data_dir), Store(folder)))
    if not methods:
        publish(name, folder)


def publish(name: str, folder: Path, pattern: str = "*") -> None:
    docs = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    for path in folder.glob(pattern):
        if (link := f"results/reference/{name}/{path.name}") in docs:
            (ROOT / link).parent.mkdir(exist_ok=True)
            shutil.copy(path, ROOT / link)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RUNS)
    parser.add_argument("--method", action="append", default=[], help="refresh only these rows")
    parser.add_argument("--keep", action="store_true", help="keep the shipped scores whose keys still match")
    parser.add_argument("--out", type=Path, help="where the fits are kept; results/NAME by default")
    parser.add_argument("--data-dir", type=Path)
    arguments = parser.parse_args()
    out = arguments.out or Path("results", arguments.name)
    refresh(arguments.name, arguments.method, out, arguments.data_dir, arguments.keep)
