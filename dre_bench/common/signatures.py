"""Declaring options once for several functions, in a way that ``help`` and editors still show."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def with_options_of(*sources: Callable[..., Any]) -> Callable[[FunctionT], FunctionT]:
    """Return a decorator that replaces ``**options`` in a function's signature with the sources' parameters."""

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = [own for own in signature.parameters.values() if own.kind != own.VAR_KEYWORD]
        for source in sources:
            for option in inspect.signature(source).parameters.values():
                parameters.append(option.replace(kind=option.KEYWORD_ONLY))
        function.__signature__ = signature.replace(parameters=parameters)
        return function

    return spell_out
