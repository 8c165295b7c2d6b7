"""Keeps moved modules and classes importable by their old names, which pickles hold."""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# An old module -> where its names are now: one by one, and under "*" all the rest.
HOMES = {
    "inputs": {},
    "inputs.columns": {"*": "released.tables"},
    "inputs.encoding": {"*": "weighting.encoding.features"},
    "methods.auto": {"_weighted_sum": "released.fitted"},
    "methods.mixture_ratio": {"_log_ratio": "released.fitted"},
    "methods.neural.trainer": {"Trained": "released.networks"},
    "methods.shared.classifier": {"Logit": "released.fitted"},
    "plugins.tuning": {"StackedTuned": "released.tuning"},
    "workflows": {},
    "workflows.compare": {"*": "weighting.compare"},
    "workflows.density_ratio": {"*": "weighting.density_ratio"},
    "workflows.drift": {"*": "weighting.drift"},
    "workflows.saved_model": {"*": "weighting.apply"},
    "workflows.table_model": {"*": "weighting.table_model"},
    "workflows.weights": {"Weights": "released.tables"},
}


class _Forwarder(Loader):
    """Loads a module, if it still exists, and forwards the names that have left it to their new modules."""

    def __init__(self, present: Loader | None, homes: dict[str, str]) -> None:
        self.present, self.homes = present, homes

    def exec_module(self, module: ModuleType) -> None:
        def forward(name: str) -> Any:
            home = self.homes.get(name, self.homes.get("*"))
            if home is None or name.startswith("__"):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return getattr(import_module(f"dre_bench.{home}"), name)

        if self.present:
            self.present.exec_module(module)
        vars(module)["__getattr__"] = forward


class _Finder:
    """An import hook that gives each module in ``HOMES`` a ``_Forwarder``."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != "dre_bench" or inner not in HOMES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:  # nothing, or a folder that only a cache has kept alive
            spec = ModuleSpec(name, None, is_package=True)
        spec.loader = _Forwarder(spec.loader, HOMES[inner])
        return spec


def keep_old_names() -> None:
    """Install the import hook."""
    sys.meta_path.insert(0, _Finder())
