"""Parameters: read from ``name:key=value,...`` and checked against a class's annotations."""

import ast
import dataclasses
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from dre_bench.introspection import signature_of, type_hint
from dre_bench.plugins import registry
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import InputError, Spec

_WORDS = {"true": True, "false": False}
_NAME_END = re.compile(r"(?<!^[A-Za-z]):|:(?![\\/])")  # a colon, but not that of a drive
_OUTER_COMMA = re.compile(r",(?![^\[({]*[\])}])")


def as_spec(target: Any) -> Spec:
    """Return a ``Spec`` for an object, or for text of the form ``name:key=value,...``."""
    if isinstance(target, Spec):
        return target
    if not isinstance(target, str) or isinstance(target, registry.BuiltIn):
        return Spec(target)
    name, *rest = _NAME_END.split(target, maxsplit=1)
    settings = split_list(rest[0]) if rest else []
    params = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or key in params:
            raise InputError(f"Cannot read {setting!r} in {target!r}. Write NAME:key=value,key=[1,2], each key once.")
        params[key] = parse_value(value)
    return Spec(name.strip(), params)


def split_list(text: str) -> list[str]:
    """Split at the commas outside brackets."""
    return [part.strip() for part in _OUTER_COMMA.split(text) if part.strip()]


def parse_value(text: str) -> Any:
    """Read text as a Python literal, or as true or false in any letter case. Anything else stays text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def setting_text(value: Any) -> str:
    """Return a parameter's value as text for a label. Code is given by its name, not its address in memory."""
    if isinstance(value, partial):
        keywords = ",".join(f"{key}={argument}" for key, argument in value.keywords.items())
        return f"{setting_text(value.func)}({keywords})"
    return str(getattr(value, "__name__", value))


def with_settings(label: str, settings: Mapping[str, Any]) -> str:
    """Append settings to a label, in the form ``label:key=value,...``."""
    if not settings:
        return label
    words = ",".join(f"{key}={setting_text(value)}" for key, value in settings.items())
    separator = "," if ":" in label else ":"
    return f"{label}{separator}{words}"


def choices_text(choices: Any) -> str:
    """Describe one parameter's choices in a search space: a list of values, or a distribution."""
    if hasattr(choices, "rvs"):
        distribution = getattr(choices, "dist", choices)
        name = getattr(distribution, "name", "random")
        arguments = [str(argument) for argument in getattr(choices, "args", ())]
        arguments += [f"{key}={argument}" for key, argument in getattr(choices, "kwds", {}).items()]
        return f"{name}({', '.join(arguments)})"
    if isinstance(choices, Iterable):
        distinct = dict.fromkeys(map(setting_text, choices))
        return " | ".join(distinct)
    return str(choices)


def checked(name: str, cls: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the given parameters, converted to their annotated types."""
    from pydantic import ValidationError

    accepted = signature_of(cls).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    params = {}
    for key, value in given.items():
        if key not in accepted and not takes_any:
            raise unknown(f"{name} parameter", key, accepted)
        try:
            is_path_for_text = isinstance(value, PathLike) and _hint(cls, key) is str
            offered = fspath(value) if is_path_for_text else value
            params[key] = _adapter(cls, key).validate_python(offered)
        except ValidationError as error:
            message = error.errors()[0]["msg"]
            reason = message.removeprefix("Value error, ").rstrip(".")
            raise InputError(f"{name}: {key}={reprlib.repr(value)} is refused. {reason}.") from None
    return params


def _load_network(value: Any) -> Any:
    if isinstance(value, str | Path):
        return registry.find("network", fspath(value))
    if value is None:
        return None
    is_module_instance = hasattr(value, "state_dict") and not isinstance(value, type)
    if is_module_instance or not callable(value):
        raise InputError("A network is a name, a .py file, or a function of (inputs, outputs) that makes a new module.")
    return value


@dataclasses.dataclass(frozen=True)
class LoadedBy:
    """An annotation that makes validation load the code that a parameter names.

    The code then counts in the key, and is sent to workers with the method.
    """

    load: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, *_: Any) -> Any:
        from pydantic_core.core_schema import no_info_plain_validator_function

        return no_info_plain_validator_function(self.load)


NetworkChoice = Annotated[str | Callable[..., Any] | None, LoadedBy(_load_network)]


def defaults(cls: type) -> dict[str, Any]:
    """Return the default of each of a class's parameters that has one."""
    accepted = signature_of(cls).parameters
    return {key: parameter.default for key, parameter in accepted.items() if parameter.default is not parameter.empty}


@cache
def _hint(cls: Any, key: str) -> Any:
    annotated = cls if dataclasses.is_dataclass(cls) else cls.__init__
    return type_hint(annotated, key)


@cache
def _adapter(cls: Any, key: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    hint = _hint(cls, key)
    if dataclasses.is_dataclass(hint):
        return TypeAdapter(Any)
    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(hint, config=config)
