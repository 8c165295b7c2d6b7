"""Resolving a name or an object, with its parameters, to a checked recipe for a method or dataset."""

import copy
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dre_bench.introspection import signature_of
from dre_bench.plugins import registry
from dre_bench.plugins.classifier import Classifier, is_classifier
from dre_bench.plugins.estimator import Estimator, Model
from dre_bench.plugins.identity import canonical, code_identity, keyed, object_identity, parts_identity
from dre_bench.plugins.parameters import as_spec, checked, defaults, setting_text
from dre_bench.plugins.tuning import MOST_SETTINGS, Tuned, draw_settings
from dre_bench.plugins.user_code import is_built_in
from dre_bench.protocol import Dataset, InputError, SearchSpace, Spec, Traits, cites_of

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Component:
    """A resolved method or dataset: how to build it, and what identifies it."""

    name: str
    params: Mapping[str, Any]  # defaults included
    identity: Any  # canonical JSON
    build: Callable[[], Any]  # a fresh instance, so that no state passes from one trial to the next
    keyed: Mapping[str, Any]  # the parameters that count toward keys and seeds
    traits: Traits = field(default_factory=Traits)  # a dataset has `cites` alone
    space: SearchSpace = field(default_factory=dict)  # what tuning may vary
    budget: int = 1  # the settings that it tries


def make_method(method: Any, /, **params: Any) -> Estimator:
    """Return an estimator that checks its inputs and outputs, for a named method or one of your own.

    Parameters
    ----------
    method : str, class or object
        The name of a built-in or a plug-in, such as ``"ulsif"`` or ``"ulsif:centers=50"``, or the path of a .py file.
        Or else a class or object with ``fit``, a scikit-learn classifier, or the result of ``use`` or ``tuned``.
    **params
        The method's parameters, which ``python -m dre_bench list NAME`` shows. An object takes none.

    Returns
    -------
    Estimator
        Its ``fit(numerator, denominator, seed=0)`` takes two arrays or frames. That returns a model with ``ratio(x)``,
        ``log_ratio(x)``, ``details`` and ``history``.

    Raises
    ------
    InputError
        If the name or a parameter is unknown, a value is refused, or a library that the method needs is missing.
    """
    component = resolve("method", _with(method, params))
    return Estimator(component.build())


class _TunedSpec(Spec):
    """A spec that can also be fitted directly, as the result of ``make_method`` can."""

    def fit(self, numerator: Any, denominator: Any, **options: Any) -> Model:
        return make_method(self).fit(numerator, denominator, **options)


def tuned(method: Any, /, budget: int = 8) -> Spec:
    """Return a method that tries several settings of another, and refits the best on all training rows.

    Each setting is fitted to three quarters of the training rows and scored by logistic loss on the rest. The method's
    own setting is tried first, and is kept unless another is clearly better.

    Parameters
    ----------
    method : str, class or object
        Anything that ``make_method`` takes. The settings are drawn from its ``search_space``. If it has none, it is
        fitted as it is.
    budget : int, default 8
        How many settings to try, from 1 to 1,000. The method's own counts as one.

    Returns
    -------
    Spec
        A method to give to a suite, ``run`` or ``make_method``. It also has ``fit(numerator, denominator, seed=0)``.
        The fitted model's ``details["chosen"]`` holds the winning setting.
    """
    spec = as_spec(method)
    return _TunedSpec(spec.target, params=spec.params, label=spec.label, budget=budget)


def make_dataset(name: str, /, *, data_dir: str | Path | None = None, **params: Any) -> Dataset:
    """Return a dataset, from which trials can be drawn.

    Parameters
    ----------
    name : str
        The name of a built-in or a plug-in, such as ``"gaussian_shift"`` or ``"gaussian_shift:dim=3"``, or the path
        of a .py file.
    data_dir : str or Path, optional
        The folder that holds the dataset's files, if it reads any. Without it, ``amazon`` downloads its own.
    **params
        The dataset's parameters, which ``python -m dre_bench list NAME`` shows.

    Returns
    -------
    Dataset
        Its ``draw(seed=..., trial=...)`` returns a ``Draw``: training rows, test rows and, if it is known, their true
        log ratio. A built-in gives different rows for each seed and trial, and the same rows when both are repeated.

    Raises
    ------
    InputError
        If the name or a parameter is unknown, a value is refused, or the dataset's files cannot be read.
    """
    folder = Path(data_dir) if data_dir else None
    component = resolve_dataset(_with(name, params), folder)
    dataset: Dataset = component.build()
    return dataset


def name_of(spec: Spec) -> str:
    """Return a method's or dataset's name: the one given, its file's, or its class's."""
    target = spec.target
    if isinstance(target, str):
        return Path(target).stem if target.endswith(".py") else target
    if isinstance(target, Estimator):
        target = target._method
    cls = target if isinstance(target, type) else type(target)
    return cls.__name__


def resolve(kind: registry.Kind, spec: Spec, fixed: Collection[str] = (), *, to_fit: bool = True) -> Component:
    """Find a method or dataset, check its parameters, and return the recipe for it.

    Tuning leaves the ``fixed`` parameters alone. With ``to_fit=False`` a built-in's libraries need not be installed,
    since its results may be stored or shipped already.
    """
    name = name_of(spec)
    target = target_of(kind, spec)
    verbs = registry.VERBS[kind]
    if not any(hasattr(target, verb) for verb in verbs):
        raise InputError(f"{name} is no {kind}: it has no `{verbs[0]}`.")
    is_built_in_class = isinstance(target, type) and is_built_in(target)
    if to_fit or not is_built_in_class:
        require_modules(getattr(target, "requires", ()), name)
    component = _component(name, target, spec.params)
    if kind != "method":
        return replace(component, traits=Traits(cites=cites_of(target)))
    method = component.build()
    if is_classifier(method):
        component = replace(component, build=partial(Classifier, component.build))
        method = component.build()
    elif hasattr(method, "decision_function") and "seed" not in signature_of(method.fit).parameters:
        raise InputError(f"{name} has no predict_proba. CalibratedClassifierCV gives a classifier one.")
    traits = Traits.of(method)
    if component.params.get("network"):  # a given network is what the row is about
        fixed = {*fixed, "network"}
    space = {key: choices for key, choices in traits.search_space.items() if key not in fixed}
    component = replace(component, traits=traits, space=space)
    return component if spec.budget is None else _with_tuning(component, method, spec.budget)


def target_of(kind: registry.Kind, spec: Spec) -> Any:
    """Return the class or object that a spec stands for."""
    target = registry.find(kind, spec.target) if isinstance(spec.target, str) else spec.target
    return target._method if isinstance(target, Estimator) else target


def arguments_of(method: Any) -> dict[str, Any]:
    """Return the arguments that would make an object again, read from its attributes of the same names."""
    try:
        return {key: getattr(method, key) for key in signature_of(type(method)).parameters}
    except AttributeError as error:
        raise InputError(f"To be tuned or swept, an object keeps each argument as an attribute: {error}.") from None


def _component(name: str, target: Any, settings: Mapping[str, Any]) -> Component:
    if isinstance(target, type):
        return _class_component(name, target, settings)
    if settings:
        raise InputError(f"{name} is an object already, so it takes no parameters.")
    return _object_component(name, target)


def _object_component(name: str, target: Any) -> Component:
    """Return the recipe that copies an object. Its plain public attributes stand for its parameters."""
    state = getattr(target, "__dict__", {})
    public = {key: value for key, value in state.items() if not key.startswith("_")}
    params = {key: value for key, value in public.items() if isinstance(value, int | float | str)}
    if callable(state.get("network")):
        params["network"] = state["network"]
    identity = object_identity(target)
    build = partial(copy.deepcopy, target)
    return Component(name, params=params, identity=identity, build=build, keyed=keyed(type(target), params))


def _class_component(name: str, cls: type, settings: Mapping[str, Any]) -> Component:
    """Return the recipe that calls a class, after checking that it can be called with these settings."""
    given = checked(name, cls, settings)
    build = partial(cls, **given)
    try:
        instance = build()
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot create {name}: {error}") from error
    params = {**defaults(cls), **given}
    keyed_params = keyed(cls, params)
    identity = [code_identity(cls), canonical(keyed_params), *parts_identity(instance)]
    return Component(name, params=params, identity=identity, build=build, keyed=keyed_params)


def _with_tuning(own: Component, method: Any, budget: int) -> Component:
    """Wrap a method in ``Tuned``. If it has no other setting to try, return it unchanged, with its own key."""
    if not (isinstance(budget, int) and 1 <= budget <= MOST_SETTINGS):
        raise InputError(f"The tuning budget must be from 1 to {MOST_SETTINGS:,} settings, not {budget}.")
    if budget > 1:
        _note_unsearched(own.name, method, own.traits.search_space)
    if not own.space:
        return own

    cls = type(method)
    is_built_from_class = getattr(own.build, "func", None) is cls
    arguments = dict(own.params) if is_built_from_class else arguments_of(method)
    for key in own.space.keys() - arguments.keys():
        raise registry.unknown(f"parameter in {own.name}'s search_space:", key, arguments)
    preset = defaults(cls)
    given = {key: value for key, value in arguments.items() if key not in preset or value is not preset[key]}
    settings = draw_settings(own.space, arguments, budget)
    if len(settings) == 1:
        return own

    other_settings = settings[1:]
    variants = [own, *(_variant(own, cls, {**given, **setting}) for setting in other_settings)]
    own_setting = {key: arguments[key] for key in own.space}
    shown = [{key: plain_value(value) for key, value in setting.items()} for setting in (own_setting, *other_settings)]
    build = partial(Tuned, [variant.build for variant in variants], shown)
    identity = [code_identity(Tuned), [variant.identity for variant in variants]]
    return replace(own, identity=identity, build=build, traits=build().traits, budget=len(settings))


def _variant(own: Component, cls: type, settings: Mapping[str, Any]) -> Component:
    """Return a method with other settings. One that cannot be made loses, like one that cannot be fitted."""
    try:
        return _class_component(own.name, cls, settings)
    except InputError as error:
        return replace(own, identity="refused", build=partial(_refuse, str(error)))


def _note_unsearched(name: str, method: Any, space: SearchSpace) -> None:
    """Warn of a plug-in's parameters that tuning never varies, if it declares no search space of its own."""
    if "search_space" in getattr(method, "__dict__", {}):
        return
    lineage = type(method).__mro__
    if any("search_space" in vars(base) for base in lineage if not is_built_in(base)):
        return
    base = next(base for base in lineage if is_built_in(base))
    inherited = {*space, *defaults(base)} if base is not object else set()
    unsearched = [key for key in defaults(type(method)) if key not in inherited]
    if not unsearched:
        return
    entries = [f"**{base.__name__}.search_space"] if space else []
    entries += [f'"{key}": [...]' for key in unsearched]
    line = f"search_space = {{{', '.join(entries)}}}"
    message = "Tuning never varies %s of %s. To try other values, add this to the class:\n    %s"
    _log.warning(message, ", ".join(unsearched), name, line)


def _refuse(reason: str) -> None:
    raise ValueError(reason)


def plain_value(value: Any) -> Any:
    """Return a parameter's value as readable JSON, with code given by its name."""
    return setting_text(value) if callable(value) else canonical(value)


def resolve_dataset(spec: Spec, data_dir: Path | None) -> Component:
    """Resolve a dataset and load its files, so that workers need neither the files nor a network."""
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
    is_ours = type(loaded).__module__.startswith("dre_bench.")
    content = loaded.revision if is_ours else object_identity(loaded)
    return replace(component, identity=[component.identity, content], build=partial(copy.copy, loaded))


def require_modules(modules: Iterable[str], user: str) -> None:
    """Raise an error that names ``user``, and says what to install, if any of the modules is missing."""
    for module in modules:
        package = module.partition(".")[0]
        if find_spec(package) is None:
            raise InputError(f"{user} needs {package}, which is not installed. Try: pip install {package}")


def _with(target: Any, params: Mapping[str, Any]) -> Spec:
    spec = as_spec(target)
    return replace(spec, params={**spec.params, **params})
