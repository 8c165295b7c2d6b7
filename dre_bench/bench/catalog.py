"""What there is to run."""

from dre_bench.bench.run import load_suite
from dre_bench.plugins import registry
from dre_bench.plugins.parameters import defaults

_KINDS: tuple[registry.Kind, ...] = ("method", "dataset")


def catalog() -> dict[str, dict[str, str]]:
    """Describe everything that has a name. Plug-ins are listed by path and not imported, in case one is broken."""
    suites = registry.built_in_names("suite")
    sections = {"Suites": {name: load_suite(name).title for name in suites}}
    for kind in _KINDS:
        origins = sorted(registry.origins(kind).items())
        sections[f"{kind.title()}s"] = {name: _description(kind, name, origin) for name, origin in origins}
    sections["Networks"] = dict(sorted(registry.origins("network").items()))
    return sections


def _description(kind: registry.Kind, name: str, origin: str) -> str:
    """Return the first line of a built-in's docstring, or where a plug-in comes from."""
    if origin != registry.BUILT_IN:
        return origin
    docstring = registry.find(kind, name).__doc__ or ""
    return docstring.partition("\n")[0]


def parameters_of(name: str) -> dict[str, dict[str, str]]:
    """List the parameters and defaults of the method or dataset with this name, or of both."""
    kinds = [kind for kind in _KINDS if name in registry.origins(kind)]
    if not kinds:
        known = [other for kind in _KINDS for other in registry.origins(kind)]
        raise registry.unknown("method or dataset", name, known)
    sections = {}
    for kind in kinds:
        heading = f"Parameters and defaults of the {kind} {name}"
        parameters = defaults(registry.find(kind, name))
        sections[heading] = {key: str(value) for key, value in parameters.items()}
    return sections
