"""Keys as the releases computed them."""

from typing import Any

from dre_bench.plugins.digests import Digest, Source, plain_digest
from dre_bench.protocol import StackedMethod, Traits


def by_bytes(value: Any) -> Any:
    """A digest as releases 0.1 and 0.2 had it, in which a file's comments counted too."""
    match value:
        case Digest(made_of=Source(exact=exact)):
            return exact
        case Digest():
            return str(plain_digest(by_bytes(value.made_of)))
        case list():
            return list(map(by_bytes, value))
        case dict():
            return {name: by_bytes(item) for name, item in value.items()}
    return value


def route_marks(method: Any) -> list[str]:
    """Release 0.1 ran an inherited ``fit_many`` in place of an overridden ``fit``, so those fits are not reused."""
    return (
        ["fit"] if isinstance(method, StackedMethod) and hasattr(method, "fit") and not Traits.of(method).stacks else []
    )


def split_marks(method: Any, dataset: Any) -> list[str]:
    """These datasets gave no ``split`` in release 0.2, so a method that takes it now fits them otherwise."""
    is_paired = dataset.name in ("paired_normal", "paired_student", "paired_uniform")
    return ["split"] if is_paired and "split" in method.traits.keywords else []
