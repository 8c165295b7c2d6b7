"""A method as the parameter of another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from dre_bench.plugins import registry
from dre_bench.plugins.components import resolve
from dre_bench.plugins.parameters import LoadedBy, as_spec, with_settings


@dataclass(frozen=True)
class Part:
    """A method given as a parameter. It is resolved at once, so that it counts in the key and reaches workers."""

    name: str
    identity: Any
    build: Callable[[], Any]

    def __str__(self) -> str:
        return self.name

    def __call__(self) -> Any:
        return self.build()


def _load_part(choice: Any) -> str | Part:
    if isinstance(choice, Part | registry.BuiltIn):
        return choice
    if isinstance(choice, str) and registry.origins("method").get(choice) == registry.BUILT_IN:
        return choice
    spec = as_spec(choice)
    component = resolve("method", spec)
    settings = {**spec.params, "tune": spec.budget} if spec.budget else spec.params
    name = with_settings(component.name, settings)
    return Part(name, identity=component.identity, build=component.build)


MethodChoice = Annotated[Any, LoadedBy(_load_part)]


def build_part(choice: str | Callable[[], Any]) -> Any:
    """Return a new instance of the method that a ``MethodChoice`` parameter holds."""
    if isinstance(choice, str):
        cls = registry.find("method", registry.BuiltIn(choice))
        return cls()
    return choice()
