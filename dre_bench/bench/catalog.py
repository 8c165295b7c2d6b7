"""What there is to run."""

from dre_bench.bench.run import load_suite
from dre_bench.plugins import registry
from dre_bench.plugins.parameters import defaults

_KINDS: tuple[registry.Kind, ...] = ("method", "dataset")


def catalog() -> dict[str, dict[str, str]]:
    """Describe everything that has a name. Plug-ins are listed by path and not imported, in case one is broken."""
    sections = {"Suites": {name: load_suite(name).title for name in registry.built_in_names("suite")}}
    for kind in _KINDS:
        sections[f"{kind.title()}s"] = {
            name: (registry.find(kind, name).__doc__ or "").partition("\n")[0]
            if origin == registry.BUILT_IN
            else origin
            for name, origin in sorted(registry.origins(kind).items())
        }
    sections["Networks"] = dict(sorted(registry.origins("network").items()))
    return sections


def parameters_of(name: str) -> dict[str, dict[str, str]]:
    kinds = [kind for kind in _KINDS if name in registry.origins(kind)]
    if not kinds:
        raise registry.unknown(
            "method or dataset", name, (known for kind in _KINDS for known in registry.origins(kind))
        )
    return {
        f"Parameters and defaults of the {kind} {name}": {
            key: str(value) for key, value in defaults(registry.find(kind, name)).items()
        }
        for kind in kinds
    }
