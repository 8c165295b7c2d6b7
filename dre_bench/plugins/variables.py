"""The variables that a user's code reads. A script can set them without changing any file, so they count in a key."""

import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from dre_bench.plugins.fingerprints import Code, bytecode, fingerprint, is_users
from dre_bench.plugins.sources import is_found_by_name
from dre_bench.plugins.user_code import is_users_module

_Held = tuple[Any, str, Any]  # a variable's owner, name and value


class Variable(NamedTuple):
    """A value that the user's code reads, with where it is held."""

    reader: Code
    owner: Any  # the module or class that holds it, or None if a worker could not find that by name
    name: str
    value: Any
    fingerprint: str


class Reach(NamedTuple):
    """The user's code that a value holds or calls, and the globals, class attributes and defaults that it reads."""

    code: list[Code]
    variables: list[Variable]


def reach(value: Any) -> Reach:
    """Follow a value to all of the user's code and variables that it depends on."""
    pending: list[Code] = []
    fingerprint(value, pending)
    found = Reach([], [])
    while pending:
        reader = pending.pop()
        if reader in found.code:
            continue
        found.code.append(reader)
        held = _of_class(reader, pending) if isinstance(reader, type) else _of_function(reader, pending)
        for owner, name, content in held:
            found.variables.append(Variable(reader, owner, name, content, fingerprint(content, pending)))
    return found


def _of_class(cls: type, pending: list[Code]) -> Iterator[_Held]:
    """Yield each class attribute, and add the methods and bases to ``pending``."""
    pending += filter(is_users, cls.__bases__)
    owner = cls if is_found_by_name(cls) else None
    for name, member in vars(cls).items():
        if isinstance(member, FunctionType | staticmethod | classmethod | property | cached_property):
            functions = [getattr(member, link, member) for link in ("__func__", "fget", "func")]
            pending += filter(is_users, functions)
        elif not (_is_bookkeeping(cls, name) or inspect.isdatadescriptor(member)):
            yield owner, name, member


def _is_bookkeeping(cls: type, name: str) -> bool:
    """Whether an attribute changes no fit. Python's own also differ between its versions."""
    prefixes = "_" if issubclass(cls, Enum) else ("__", "_abc_")
    return name.startswith(prefixes) or name in ("search_space", "cites")


def _of_function(function: FunctionType, pending: list[Code]) -> Iterator[_Held]:
    """Yield each variable that a function reads, in its module or another, and add what it encloses to ``pending``."""
    with suppress(ValueError):  # a cell that is still empty
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        pending += filter(is_users, enclosed)
    scope = function.__globals__
    if function.__module__ in sys.modules and "__file__" not in scope:  # a notebook's
        yield None, "code", bytecode(function.__code__)
    if function.__defaults__ or function.__kwdefaults__:
        yield None, "defaults", (function.__defaults__, function.__kwdefaults__)
    instructions = list(_instructions(function.__code__))
    own_module = sys.modules.get(scope.get("__name__", ""))
    used = {name: scope[name] for name in _operands(instructions, "LOAD_GLOBAL", "LOAD_NAME") if name in scope}
    for name, content in used.items():
        yield own_module, name, content
    imported = map(sys.modules.get, _operands(instructions, "IMPORT_NAME"))
    attributes = _operands(instructions, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    yield from _of_modules([*used.values(), *imported], attributes)


def _of_modules(values: list[Any], attributes: list[str]) -> Iterator[_Held]:
    """Yield these attributes of the user's modules that are among the values, and of their submodules."""
    for module in values:  # which grows by submodules
        if not (isinstance(module, ModuleType) and is_users_module(module.__name__)):
            continue
        for name in attributes:
            if name not in vars(module):
                continue
            content = vars(module)[name]
            yield module, name, content
            if all(content is not known for known in values):
                values.append(content)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _operands(instructions: list[dis.Instruction], *operations: str) -> list[str]:
    names = {instruction.argval for instruction in instructions if instruction.opname in operations}
    return sorted(name for name in names if not name.startswith("__"))
