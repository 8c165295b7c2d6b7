"""Pickles name the modules of their classes, and users call plain ``pickle.load``. So old names still import."""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# An old module -> where to look for the names that it lacks today, in turn.
HOMES = {
    "inputs": [],
    "inputs.columns": ["weighting.encoding.columns"],
    "inputs.encoding": ["weighting.encoding.features"],
    "workflows": [],
    "workflows.compare": ["weighting.compare"],
    "workflows.density_ratio": ["weighting.density_ratio"],
    "workflows.drift": ["weighting.drift"],
    "workflows.saved_model": ["weighting.saved_model"],
    "workflows.table_model": ["weighting.table_model"],
    "workflows.weights": ["weighting.weights"],
}


class _Forwarder(Loader):
    """Runs the module if there still is one, and makes it pass on the names that it lacks."""

    def __init__(self, present: Loader | None, homes: list[str]) -> None:
        self.present, self.homes = present, homes

    def exec_module(self, module: ModuleType) -> None:
        def forward(name: str) -> Any:
            for home in () if name.startswith("__") else self.homes:
                if name in (members := vars(import_module(f"dre_bench.{home}"))):
                    return members[name]
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        if self.present:
            self.present.exec_module(module)
        vars(module)["__getattr__"] = forward


class _Finder:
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
    sys.meta_path.insert(0, _Finder())
