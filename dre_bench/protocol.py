"""The contracts between methods, datasets, metrics, suites and the harness.

Throughout, the ratio is numerator density / denominator density, and samples have shape (rows, columns).
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar, get_args, runtime_checkable

import numpy as np
from annotated_types import Ge, Gt
from numpy.typing import NDArray

Array = NDArray[np.float64]
Count = Annotated[int, Ge(1)]
FoldCount = Annotated[int, Ge(2)]
Positive = Annotated[float, Gt(0)]
SearchSpace = Mapping[str, Any]  # parameter -> a list of values, or a scipy.stats distribution


Status = Literal["ok", "diverged", "error", "timeout", "declined"]
STATUSES: tuple[Status, ...] = get_args(Status)
FAILED = STATUSES[1:]
RETRIED = ("error", "timeout")  # the others are results, which a later run keeps
FLOOR = "constant"  # the method that the others must beat
TRUTH = "truth"  # the row that holds the exact ratio
TASK_ERROR = "task_error"  # the metric that each `Task` computes in its own way
ValueT = TypeVar("ValueT")


def later(old: ValueT, *, default: ValueT | None = None) -> ValueT:
    """Declare a field that a released class lacked. At ``old``, which behaves as before, it is in no key or seed."""
    return field(default=old if default is None else default, metadata={"old": old})


class InputError(ValueError):
    """Something that the user can mend. The command line prints the message alone."""


class Declined(InputError):
    """A method does not take these samples. The message is its reason."""


class Sides(NamedTuple):
    """One array for each of the two samples."""

    numerator: Array
    denominator: Array


class Fitted(Protocol):
    """A fitted ratio. It may also have ``log_ratio(x)``, ``history`` and ``details``."""

    def ratio(self, x: Array) -> Array:
        """Map (rows, columns) to (rows,), never negative, each row on its own."""


class Method(Protocol):
    """An estimator. ``Traits`` lists what else it may offer, and ``revision`` and ``parts`` count in its key."""

    def fit(self, numerator: Array, denominator: Array, *, seed: int) -> Fitted: ...


@runtime_checkable
class StackedMethod(Protocol):
    """A method that fits many trials at once, on ``"cpu"`` or ``"cuda"``."""

    def fit_many(self, samples: Sequence[Sides], seeds: Sequence[int], device: str) -> Sequence[Fitted]: ...

    def stack_size(self, device: str) -> int: ...


@dataclass(frozen=True)
class Traits:
    """What a method can do. One that wraps another gives its own as ``traits``, derived from its part's."""

    keywords: frozenset[str] = frozenset()  # which of ``sample_weights``, ``groups`` and ``split`` its fit takes
    stacks: bool = False  # it is a StackedMethod
    declines: bool = False  # it has ``declines(numerator, denominator, *, split)``, which gives a reason or None
    in_sample: bool = False  # its ratios are meant for the rows that it was fitted to
    cross_fits: bool = False  # it has ``cross_fit(folds, rng)``, which is cheaper than a fit for each fold
    built_in: bool = False  # all its code is ours, so it may be given tamed columns
    composite: bool = False  # it chooses among other methods, or averages them
    host_bound: bool = False  # most of its work stays on the CPU, whatever the device
    requires: tuple[str, ...] = ()  # modules
    cites: tuple[str, ...] = ()
    search_space: SearchSpace = field(default_factory=dict)

    @classmethod
    def of(cls, method: Any) -> "Traits":
        own = getattr(method, "traits", None)
        return own if isinstance(own, Traits) else cls.read(method)

    @classmethod
    def read(cls, method: Any) -> "Traits":
        """From the attributes and keywords that a plug-in may have."""
        space = getattr(method, "search_space", None)
        stacks = isinstance(method, StackedMethod) and not _overrides_fit_alone(type(method))
        keywords = {"sample_weights", "groups"} & inspect.signature(method.fit).parameters.keys()
        if _takes_split(method.fit) and (not stacks or _takes_split(method.fit_many)):
            keywords.add("split")
        return cls(
            keywords=frozenset(keywords),
            stacks=stacks,
            declines=callable(getattr(method, "declines", None)),
            in_sample=bool(getattr(method, "in_sample", False)),
            built_in=type(method).__module__.startswith("dre_bench."),
            composite=getattr(method, "composite", False) is True,
            requires=tuple(getattr(method, "requires", ())),
            cites=cites_of(method),
            search_space=space if isinstance(space, Mapping) else {},
        )


def cites_of(plug_in: Any) -> tuple[str, ...]:
    cites = getattr(plug_in, "cites", ())
    return (cites,) if isinstance(cites, str) else tuple(cites) if isinstance(cites, Iterable) else ()


def _takes_split(fit: Callable[..., Any]) -> bool:
    """With any other default, the keyword means something else, such as a share of rows."""
    parameter = inspect.signature(fit).parameters.get("split")
    return parameter is not None and parameter.default is None


def _overrides_fit_alone(cls: type) -> bool:
    """Such a subclass means its ``fit`` to be used, which an inherited ``fit_many`` would skip."""
    for owner in cls.__mro__:
        if {"fit", "fit_many"} & vars(owner).keys():
            return "fit_many" not in vars(owner)
    return False


@dataclass(frozen=True)
class Draw:
    """One trial's data. Methods are fitted on ``train`` alone; the rest is for scoring."""

    train: Sides
    test: Sides
    true_log_ratio: Sides | None = None  # of the test rows
    labels: Sides | None = None  # of the test rows
    true_kl: float | None = None
    # The columns before it are one variable, and the rest another. The denominator holds them shuffled apart.
    split: int | None = later(None)


class RelativeDraw(Draw):
    """Its ``true_log_ratio`` is right only up to a function of the second variable, as a log likelihood is."""


class Dataset(Protocol):
    """A source of trials. It may also have ``load(data_dir)``, which returns a dataset that holds files."""

    def draw(self, *, seed: int, trial: int) -> Draw: ...


class Outcome(NamedTuple):
    """What a metric sees."""

    draw: Draw
    log_ratio: Sides  # the estimate on the test rows; -inf where the ratio is 0
    seed: int


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    score: Callable[[Outcome], float]
    better: Literal["lower", "higher"] | None = "lower"
    requires: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spec:
    """A method or dataset, by name or as an object, with its parameters and its label in tables."""

    target: Any
    params: Mapping[str, Any] = field(default_factory=dict)
    label: str | None = None
    budget: int | None = None  # how many settings a method tries


@dataclass(frozen=True, kw_only=True)
class Task(Spec):
    """A dataset that declares how it is scored, for a suite with a standing."""

    kind: str  # scores are averaged within a kind first
    heading: str  # the kind's name in a narrow table
    error: Metric  # computes the suite's metric ``task_error`` on this dataset
    about: str  # one sentence


def use(target: Any, /, *, label: str | None = None, **params: Any) -> Spec:
    """Name a method or dataset for a suite: ``use("ulsif", centers=50)``."""
    if isinstance(target, Spec):
        return replace(target, params={**target.params, **params}, label=label or target.label)
    return Spec(target, params, label)


@dataclass(frozen=True)
class PerDataset:
    """A method's parameter whose value depends on a dataset's parameter."""

    parameter: str
    values: Mapping[Any, Any]
    otherwise: Any


@dataclass(frozen=True)
class Trend:
    """A figure of metrics against the suite's ``across`` parameter, or against the metric ``x``."""

    name: str
    metrics: tuple[str, ...]
    x: str | None = None
    estimates_of_x: tuple[str, ...] = ()  # metrics whose panels show the line y = x


@dataclass(frozen=True)
class Curves:
    """A figure of training histories by step, with a panel for each method and series."""

    name: str
    series: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Suite:
    """An experiment: every method on every dataset. The first metric is the headline."""

    name: str
    methods: Sequence[Any]
    datasets: Sequence[Any]
    metrics: Sequence[Metric]
    title: str = ""
    trials: int = 100
    across: str | None = None  # the dataset parameter that runs across tables and figures
    summary: Literal["mean", "median"] = "mean"
    figures: Sequence[Trend | Curves] = ()
    # Label -> value of `across` -> mean, standard deviation and trial count of the headline metric.
    published: Mapping[str, Mapping[Any, tuple[float, float, int]]] = field(default_factory=dict)
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # a grid over the methods that have the parameter
    tune: int | None = None  # settings that each method tries
    edition: int | None = None  # of a suite with a standing. It changes with the tasks or their errors
