"""Declaring options once for several functions, in a way that ``help`` and editors still show."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def with_options_of(*sources: Callable[..., Any]) -> Callable[[FunctionT], FunctionT]:
    """Return a decorator that replaces ``**options`` in a function's signature with the sources' parameters."""

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        shared = [parameter for source in sources for parameter in inspect.signature(source).parameters.values()]
        function.__signature__ = signature.replace(parameters=[*own, *(x.replace(kind=x.KEYWORD_ONLY) for x in shared)])
        return function

    return spell_out
