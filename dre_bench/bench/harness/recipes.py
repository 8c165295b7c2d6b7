"""Describing a method, dataset or metric as plain JSON from which it can be made again, elsewhere."""

import sys
from enum import Enum
from functools import partial, reduce
from importlib import import_module
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

import numpy as np

from dre_bench.plugins.components import arguments_of
from dre_bench.plugins.estimator import Estimator
from dre_bench.plugins.registry import BuiltIn
from dre_bench.plugins.sources import drop_in_source, is_found_by_name, load_file
from dre_bench.protocol import InputError

_MOST_ITEMS = 1000  # a longer list is data


def recipe_of(value: Any) -> Any:
    """Return a value's recipe, or None if it holds data, a closure or code without a file."""
    try:
        return _encoded(value)
    except Exception:  # reading an object's attributes runs the user's code
        return None


def made(recipe: Any) -> Any:
    """Follow a recipe. This imports and calls the code that it names."""
    match recipe:
        case list():
            return list(map(made, recipe))
        case {"tuple": items}:
            return tuple(map(made, items))
        case {"dict": pairs}:
            return {made(key): made(item) for key, item in pairs}
        case {"built_in": name}:
            return BuiltIn(name)
        case {"path": text}:
            return Path(text)
        case {"call": code, "args": arguments, "keywords": keywords}:
            return made(code)(*made(arguments), **{name: made(item) for name, item in keywords.items()})
        case {"file": path, "name": name}:
            return reduce(getattr, name.split("."), load_file(Path(path)))
        case {"module": module, "name": name}:
            return reduce(getattr, name.split("."), import_module(module))
    return recipe


def _encoded(value: Any) -> Any:
    match value:
        case BuiltIn():
            return {"built_in": str(value)}
        case Enum():
            owner = _code(type(value))
            return owner | {"name": f"{owner['name']}.{value.name}"}
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case PurePath():
            return {"path": value.as_posix()}
        case type() | FunctionType():
            return _code(value)
        case partial():
            return _call(partial, [value.func, *value.args], value.keywords)
        case Estimator():
            return _encoded(value._method)
    return _collection(value) if type(value) in (list, tuple, dict) else _object(value)


def _collection(value: Any) -> Any:
    if len(value) > _MOST_ITEMS:
        raise InputError("It holds data.")
    if isinstance(value, dict):
        return {"dict": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
    items = list(map(_encoded, value))
    return items if isinstance(value, list) else {"tuple": items}


def _object(value: Any) -> Any:
    if not hasattr(value, "__dict__"):
        raise InputError("Its arguments are unknown.")
    return _call(type(value), [], arguments_of(value))


def _call(code: type, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    encoded = {name: _encoded(item) for name, item in keywords.items()}
    return {"call": _code(code), "args": _encoded(arguments), "keywords": encoded}


def _code(code: Any) -> dict[str, str]:
    if not is_found_by_name(code):
        raise InputError("It is a closure or a lambda.")
    if drop_in := drop_in_source(code.__module__):
        return {"file": str(Path(drop_in[0]).absolute()), "name": code.__qualname__}
    if code.__module__ != "__main__":
        return {"module": code.__module__, "name": code.__qualname__}
    script = Path(str(sys.modules["__main__"].__file__))
    if b"__main__" not in script.read_bytes():
        raise InputError("Importing the script would run all of it.")
    return {"file": str(script.absolute()), "name": code.__qualname__}
