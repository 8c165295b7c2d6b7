"""Options that several functions share are declared once, and still shown by help and editors."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def with_options_of(*sources: Callable[..., Any]) -> Callable[[FunctionT], FunctionT]:
    """Put the sources' parameters in the function's signature, in place of the ``**`` that receives them."""

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        shared = [parameter for source in sources for parameter in inspect.signature(source).parameters.values()]
        function.__signature__ = signature.replace(parameters=[*own, *(x.replace(kind=x.KEYWORD_ONLY) for x in shared)])
        return function

    return spell_out
