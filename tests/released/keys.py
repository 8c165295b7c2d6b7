"""What a release fixed for good: the keys and seeds of its suites, and the pickles of its fitted methods."""

from pathlib import Path

from dre_bench import load_suite, use
from dre_bench.bench.harness.chosen_rows import choose
from dre_bench.bench.harness.plan import make_plan
from dre_bench.plugins.parameters import as_spec

# What gives each release's methods, under their keys of that time.
OLD_DEFAULTS = {
    "0.2": {"auto": {"extended": True}, "boosting": {"must_split": False}, "logistic": {"solver": "liblinear"}}
}
OLD_DEFAULTS["0.1"] = OLD_DEFAULTS["0.2"] | {
    "auto": {"bounded": False, "thrifty": False, "extended": False},
    "gan": {"link": "softplus"},
    "nnbd_lsif": {"ascend": False},
    "telescoping": {"power": 1.0, "try_quadratic": False},
    "time_score": {"hidden": (512,), "hidden_activation": None, "learning_rate": 1e-3},
    "ulsif": {"signed": False, "intercept": False, "selection": "squared"},
}


def as_released(spec, release):
    spec = as_spec(spec)
    return use(spec, **{**OLD_DEFAULTS[release].get(spec.target, {}), **spec.params})


def write_reviews(folder):
    """Stand-ins for the review files, whose content is part of a key."""
    for domain in ("books", "dvd", "electronics", "kitchen"):
        Path(folder, "processed_acl", domain).mkdir(parents=True, exist_ok=True)
        for sentiment in ("positive", "negative"):
            line = f"{domain}:1 {sentiment}:2 #label#:{sentiment}\n"
            Path(folder, "processed_acl", domain, f"{sentiment}.review").write_bytes(line.encode())


def keys_of(name, data_dir):
    suite = load_suite(name)
    rows = [as_released(row, "0.2") for row in suite.methods]
    plan = make_plan(suite, rows, choose(suite.datasets, (), ()), 2, 0, data_dir)
    titles = [dataset["label"] for dataset in plan.description["datasets"]]
    return {
        **{f"metric {metric.name}": key for key, metric in plan.metrics.items()},
        **{f"seeds of {titles[cell.column]}": str([cell.seeds(0), cell.seeds(1)]) for cell in plan.cells},
        **{f"{cell.label} on {titles[cell.column]}": cell.key for cell in plan.cells},
    }
