"""Resolving a spec to a checked recipe for a method or dataset."""

import copy
import inspect
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dre_bench.plugins import registry
from dre_bench.plugins.classifier import Classifier, is_classifier
from dre_bench.plugins.estimator import Estimator, Model
from dre_bench.plugins.identity import canonical, code_identity, is_built_in, keyed, object_identity, parts_identity
from dre_bench.plugins.parameters import as_spec, checked, defaults, setting_text
from dre_bench.plugins.tuning import MOST_SETTINGS, Tuned, draw_settings
from dre_bench.protocol import Dataset, InputError, SearchSpace, Spec, Traits, cites_of

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Component:
    name: str
    params: Mapping[str, Any]  # defaults included
    identity: Any  # canonical JSON
    build: Callable[[], Any]  # a fresh instance, so that no state passes from one trial to the next
    keyed: Mapping[str, Any]  # the parameters that count toward keys and seeds
    traits: Traits = field(default_factory=Traits)  # a dataset has `cites` alone
    space: SearchSpace = field(default_factory=dict)  # what tuning may vary
    budget: int = 1  # the settings that it tries


def make_method(method: Any, /, **params: Any) -> Estimator:
    """Return an estimator, from a name and parameters or around an object of your own."""
    return Estimator(resolve("method", _with(method, params)).build())


class _TunedSpec(Spec):
    def fit(self, numerator: Any, denominator: Any, **options: Any) -> Model:
        return make_method(self).fit(numerator, denominator, **options)


def tuned(method: Any, /, budget: int = 8) -> Spec:
    """A method that tries ``budget`` settings from its ``search_space``, its own first, and refits the best."""
    spec = as_spec(method)
    return _TunedSpec(spec.target, spec.params, spec.label, budget)


def make_dataset(name: str, /, *, data_dir: str | Path | None = None, **params: Any) -> Dataset:
    """Return a dataset. Its ``draw(seed=..., trial=...)`` gives one trial's rows and truth."""
    dataset: Dataset = resolve_dataset(_with(name, params), Path(data_dir) if data_dir else None).build()
    return dataset


def name_of(spec: Spec) -> str:
    target = spec.target
    if isinstance(target, str):
        return Path(target).stem if target.endswith(".py") else target
    if isinstance(target, Estimator):
        target = target._method
    return (target if isinstance(target, type) else type(target)).__name__


def resolve(kind: registry.Kind, spec: Spec, fixed: Collection[str] = (), *, to_fit: bool = True) -> Component:
    """Tuning leaves the ``fixed`` parameters alone. A built-in needs its libraries only ``to_fit``."""
    name, target = name_of(spec), target_of(kind, spec)
    if not any(hasattr(target, verb) for verb in registry.VERBS[kind]):
        raise InputError(f"{name} is no {kind}: it has no `{registry.VERBS[kind][0]}`.")
    if to_fit or not (isinstance(target, type) and is_built_in(target)):
        require_modules(getattr(target, "requires", ()), name)
    component = _component(name, target, spec.params)
    if kind != "method":
        return replace(component, traits=Traits(cites=cites_of(target)))
    method = component.build()
    if is_classifier(method):
        component = replace(component, build=partial(Classifier, component.build))
        method = component.build()
    elif hasattr(method, "decision_function") and "seed" not in inspect.signature(method.fit).parameters:
        raise InputError(f"{name} has no predict_proba. CalibratedClassifierCV gives a classifier one.")
    traits = Traits.of(method)
    if component.params.get("network"):  # a given network is what the row is about
        fixed = {*fixed, "network"}
    space = {key: choices for key, choices in traits.search_space.items() if key not in fixed}
    component = replace(component, traits=traits, space=space)
    return component if spec.budget is None else _with_tuning(component, method, spec.budget)


def target_of(kind: registry.Kind, spec: Spec) -> Any:
    target = registry.find(kind, spec.target) if isinstance(spec.target, str) else spec.target
    return target._method if isinstance(target, Estimator) else target


def arguments_of(method: Any) -> dict[str, Any]:
    """What makes an object again, read from attributes of the same names, as scikit-learn's ``clone`` reads them."""
    try:
        return {key: getattr(method, key) for key in inspect.signature(type(method)).parameters}
    except AttributeError as error:
        raise InputError(f"To be tuned or swept, an object keeps each argument as an attribute: {error}.") from None


def _component(name: str, target: Any, settings: Mapping[str, Any]) -> Component:
    if not isinstance(target, type):
        if settings:
            raise InputError(f"{name} is an object already, so it takes no parameters.")
        state = getattr(target, "__dict__", {})
        plain = {key: x for key, x in state.items() if isinstance(x, int | float | str) and not key.startswith("_")}
        plain |= {key: x for key, x in state.items() if key == "network" and callable(x)}
        identity = object_identity(target)
        return Component(name, plain, identity, partial(copy.deepcopy, target), keyed(type(target), plain))
    given = checked(name, target, settings)
    build = partial(target, **given)
    try:
        instance = build()
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot create {name}: {error}") from error
    params = {**defaults(target), **given}
    identity = [code_identity(target), canonical(keyed(target, params)), *parts_identity(instance)]
    return Component(name, params, identity, build, keyed(target, params))


def _with_tuning(own: Component, method: Any, budget: int) -> Component:
    """With nothing else to try, a method is itself, and has its own key."""
    if not (isinstance(budget, int) and 1 <= budget <= MOST_SETTINGS):
        raise InputError(f"The tuning budget must be from 1 to {MOST_SETTINGS:,} settings, not {budget}.")
    if budget > 1:
        _note_unsearched(own.name, method, own.traits.search_space)
    if not own.space:
        return own
    cls = type(method)
    arguments = dict(own.params) if getattr(own.build, "func", None) is cls else arguments_of(method)
    for key in own.space.keys() - arguments.keys():
        raise registry.unknown(f"parameter in {own.name}'s search_space:", key, arguments)
    preset = defaults(cls)
    given = {key: x for key, x in arguments.items() if key not in preset or x is not preset[key]}
    settings = draw_settings(own.space, arguments, budget)
    if len(settings) == 1:
        return own
    builds, identities = [own.build], [own.identity]
    for setting in settings[1:]:
        try:
            other = _component(own.name, cls, {**given, **setting})
        except InputError as error:  # a setting that cannot be made loses, like one that cannot be fitted
            other = replace(own, identity="refused", build=partial(_refuse, str(error)))
        builds.append(other.build)
        identities.append(other.identity)
    shown = [{key: plain_value(x) for key, x in setting.items()} for setting in settings]
    shown[0] = {key: plain_value(arguments[key]) for key in own.space}
    build = partial(Tuned, builds, shown)
    identity = [code_identity(Tuned), identities]
    return replace(own, identity=identity, build=build, traits=build().traits, budget=len(settings))


def _note_unsearched(name: str, method: Any, space: SearchSpace) -> None:
    """A plug-in that inherits its space, or has none, may have parameters that tuning never varies."""
    lineage = type(method).__mro__
    if "search_space" in getattr(method, "__dict__", {}) or any(
        "search_space" in vars(base) for base in lineage if not is_built_in(base)
    ):
        return
    base = next(base for base in lineage if is_built_in(base))
    inherited = {*space, *defaults(base)} if base is not object else set()
    if own := [key for key in defaults(type(method)) if key not in inherited]:
        entries = [f"**{base.__name__}.search_space"] if space else []
        entries += [f'"{key}": [...]' for key in own]
        line = f"search_space = {{{', '.join(entries)}}}"
        _log.warning(
            "Tuning never varies %s of %s. To try other values, add this to the class:\n    %s",
            ", ".join(own),
            name,
            line,
        )


def _refuse(reason: str) -> None:
    raise ValueError(reason)


def plain_value(value: Any) -> Any:
    """A parameter as JSON that a reader can follow."""
    return setting_text(value) if callable(value) else canonical(value)


def resolve_dataset(spec: Spec, data_dir: Path | None) -> Component:
    """Files are read here, once, so that workers need neither the files nor a network."""
    component = resolve("dataset", spec)
    dataset = component.build()
    if not hasattr(dataset, "load"):
        return component
    try:
        loaded = dataset.load(data_dir)
    except SystemExit as error:
        raise InputError(f"{component.name} called sys.exit({error.code}) in load.") from None
    if not hasattr(loaded, "draw"):
        raise InputError(
            f"{component.name}'s load returned {type(loaded).__name__}; it must return an object with draw."
        )
    # A built-in's revision is the digest of its files. A user's says nothing of the content.
    content = loaded.revision if type(loaded).__module__.startswith("dre_bench.") else object_identity(loaded)
    return replace(component, identity=[component.identity, content], build=partial(copy.copy, loaded))


def require_modules(modules: Iterable[str], user: str) -> None:
    for package in (module.partition(".")[0] for module in modules):
        if find_spec(package) is None:
            raise InputError(f"{user} needs {package}, which is not installed. Try: pip install {package}")


def _with(target: Any, params: Mapping[str, Any]) -> Spec:
    spec = as_spec(target)
    return replace(spec, params={**spec.params, **params})
