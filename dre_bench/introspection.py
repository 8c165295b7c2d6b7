"""Reading the parameters and annotations of users' code.

An annotation may name something that is imported only for type checking. From Python 3.14 it needs no quotes, and the
standard library's functions raise ``NameError`` on it by default.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any, get_type_hints

_UNRESOLVED = (NameError, AttributeError, TypeError)  # from an annotation that only a type checker can resolve
_SIGNATURE_OPTIONS: dict[str, Any] = {}
_ANNOTATION_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format, ForwardRef

    _SIGNATURE_OPTIONS["annotation_format"] = Format.STRING
    _ANNOTATION_OPTIONS["format"] = Format.FORWARDREF


def signature_of(code: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of a function or class, without evaluating its annotations."""
    return inspect.signature(code, **_SIGNATURE_OPTIONS)


def annotations_of(code: Any) -> dict[str, Any]:
    """Return a function's or class's own annotations. Those that cannot be evaluated stay as references or text."""
    return dict(inspect.get_annotations(code, **_ANNOTATION_OPTIONS))


def reduce_annotations(value: object) -> tuple[Any, ...] | None:
    """Prepare an object's annotations for cloudpickle, which evaluates a function's and drops a class's lazy ones.

    Those that cannot be evaluated become text. Return a ``__reduce__`` value for a forward reference, which would
    otherwise take its whole scope along, and None for anything else.
    """
    if sys.version_info >= (3, 14):
        if isinstance(value, ForwardRef):
            return ForwardRef, (value.__forward_arg__,)
        if inspect.isfunction(value) or inspect.isclass(value):
            try:
                inspect.get_annotations(value)  # which keeps the result
            except _UNRESOLVED:
                value.__annotations__ = inspect.get_annotations(value, format=Format.STRING)
    return None


def type_hint(code: Any, name: str) -> Any:
    """Return the type of a function's parameter or a class's field, or ``Any`` if it has none that can be evaluated.

    Each name is evaluated alone, so that one unknown type does not hide the others.
    """
    owners = code.__mro__ if isinstance(code, type) else [inspect.unwrap(code)]
    for owner in owners:
        annotations = annotations_of(owner)
        if name in annotations:
            return _evaluated(annotations[name], owner)
    return Any


def _evaluated(annotation: Any, owner: Any) -> Any:
    if isinstance(owner, type):
        module = sys.modules.get(owner.__module__)
        names = {**vars(owner), **getattr(module, "__dict__", {})}  # a field's default must not hide its type
    else:
        names = getattr(owner, "__globals__", {})
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    try:
        return get_type_hints(holder, names, {}, include_extras=True)["value"]
    except _UNRESOLVED:
        return Any
