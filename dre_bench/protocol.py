"""The contracts between methods, datasets, metrics, suites and the harness.

Throughout, the ratio is numerator density / denominator density, and samples have shape (rows, columns).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar, get_args, runtime_checkable

import numpy as np
from annotated_types import Ge, Gt
from numpy.typing import NDArray

from dre_bench.introspection import signature_of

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

    def __str__(self) -> str:
        return encodable(super().__str__())


def encodable(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot hold. Python puts them in the names of files that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class Sides(NamedTuple):
    """One array for each of the two samples.

    Parameters
    ----------
    numerator, denominator : ndarray
        The samples' rows, or one value for each of their rows. The two may differ in length.
    """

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
    family: str = ""  # its ``method_family``: the methods that work most like it share one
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
        """Read the traits from a method's attributes, and from the keywords of its ``fit``."""
        space = getattr(method, "search_space", None)
        stacks = isinstance(method, StackedMethod) and not _overrides_fit_alone(type(method))
        keywords = {"sample_weights", "groups"} & signature_of(method.fit).parameters.keys()
        if _takes_split(method.fit) and (not stacks or _takes_split(method.fit_many)):
            keywords.add("split")
        return cls(
            keywords=frozenset(keywords),
            stacks=stacks,
            declines=callable(getattr(method, "declines", None)),
            in_sample=bool(getattr(method, "in_sample", False)),
            built_in=type(method).__module__.startswith("dre_bench."),
            composite=getattr(method, "composite", False) is True,
            family=str(getattr(method, "method_family", "")),
            requires=tuple(getattr(method, "requires", ())),
            cites=cites_of(method),
            search_space=space if isinstance(space, Mapping) else {},
        )


def cites_of(plug_in: Any) -> tuple[str, ...]:
    cites = getattr(plug_in, "cites", ())
    return (cites,) if isinstance(cites, str) else tuple(cites) if isinstance(cites, Iterable) else ()


def _takes_split(fit: Callable[..., Any]) -> bool:
    """Whether ``fit`` has ``split=None``. With another default it means something else, such as a share of rows."""
    parameter = signature_of(fit).parameters.get("split")
    return parameter is not None and parameter.default is None


def _overrides_fit_alone(cls: type) -> bool:
    """Whether a subclass has its own ``fit``, which the ``fit_many`` that it inherits would skip."""
    for owner in cls.__mro__:
        if {"fit", "fit_many"} & vars(owner).keys():
            return "fit_many" not in vars(owner)
    return False


@dataclass(frozen=True)
class Draw:
    """One trial's data. Methods are fitted on ``train`` alone, and the rest is for scoring.

    Parameters
    ----------
    train, test : Sides
        Arrays of shape (rows, columns), with the same columns throughout.
    true_log_ratio : Sides, optional
        The true log ratio at each test row.
    labels : Sides, optional
        Labels or outcomes of the test rows, for metrics that need them.
    true_kl : float, optional
        The exact KL divergence of the numerator from the denominator.
    split : int, optional
        For paired data, the number of columns of the first variable. The other columns are the second variable, and
        the denominator holds the two shuffled apart.
    """

    train: Sides
    test: Sides
    true_log_ratio: Sides | None = None
    labels: Sides | None = None
    true_kl: float | None = None
    split: int | None = later(None)


class RelativeDraw(Draw):
    """Its ``true_log_ratio`` is right only up to a function of the second variable, as a log likelihood is."""


class Dataset(Protocol):
    """A source of trials. It may also have ``load(data_dir)``, which returns a dataset that holds files."""

    def draw(self, *, seed: int, trial: int) -> Draw: ...


class Outcome(NamedTuple):
    """What a metric is given. It is a copy, which the metric may change.

    Parameters
    ----------
    draw : Draw
        The trial's data.
    log_ratio : Sides
        The estimated log ratio at each test row. It is -inf where the estimated ratio is 0.
    seed : int
        A seed for any random numbers that the metric needs.
    """

    draw: Draw
    log_ratio: Sides
    seed: int


@dataclass(frozen=True)
class Metric:
    """A way to score a trial.

    Parameters
    ----------
    name : str
        Its name in ``trials.csv`` and in options.
    title : str
        Its name in tables and figures.
    score : callable
        Maps an ``Outcome`` to a number.
    better : {"lower", "higher", None}
        Which way is better. With None, methods are neither ranked nor marked by it.
    requires : tuple of str
        Modules that it needs, which a run checks for before it starts.
    about : str
        A sentence that explains it, for the standing's page.
    """

    name: str
    title: str
    score: Callable[[Outcome], float]
    better: Literal["lower", "higher"] | None = "lower"
    requires: tuple[str, ...] = ()
    about: str = ""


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
    aspect: str = ""  # the kinds of one aspect are averaged in a column of that name
    error: Metric | None  # computes the metric ``task_error`` on this dataset
    about: str  # one sentence
    adds_error: bool = False  # whether a suite that lacks the metric ``task_error`` gains it


def use(target: Any, /, *, label: str | None = None, **params: Any) -> Spec:
    """Give a method or dataset its parameters, for a run or a suite: ``use("ulsif", centers=50)``.

    Parameters
    ----------
    target : str, class or object
        A name, the path of a ``.py`` file, your own class or object, or an earlier result of ``use``.
    label : str, optional
        What tables and files call it.
    **params
        Its parameters. A method's may be a ``PerDataset``.

    Returns
    -------
    Spec
        A description that is accepted wherever a method or dataset is.
    """
    if isinstance(target, Spec):
        return replace(target, params={**target.params, **params}, label=label or target.label)
    return Spec(target, params, label)


@dataclass(frozen=True)
class PerDataset:
    """A method's parameter whose value depends on a dataset's parameter.

    Parameters
    ----------
    parameter : str
        The dataset's parameter, such as ``"dim"``.
    values : dict
        Maps its values to those of the method's parameter.
    otherwise : object
        The value on any other dataset.
    """

    parameter: str
    values: Mapping[Any, Any]
    otherwise: Any


@dataclass(frozen=True)
class Trend:
    """A figure of metrics against the suite's ``across`` parameter, with a line for each method.

    Parameters
    ----------
    name : str
        The name of the figure's files.
    metrics : tuple of str
        The metrics' names. Each gets a panel.
    x : str, optional
        A metric to put on the horizontal axis, in place of the parameter.
    estimates_of_x : tuple of str
        The metrics whose panels show the line y = x.
    """

    name: str
    metrics: tuple[str, ...]
    x: str | None = None
    estimates_of_x: tuple[str, ...] = ()


@dataclass(frozen=True)
class Curves:
    """A figure of training histories by step, with a panel for each method and series.

    Parameters
    ----------
    name : str
        The name of the figure's files.
    series : tuple of str
        Names in the fitted models' ``history``. A neural method with ``history=True`` has ``loss`` and ``mean_ratio``.
    """

    name: str
    series: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Suite:
    """An experiment: every method on every dataset.

    Parameters
    ----------
    name : str
        The suite's name, and that of its folder of results.
    methods, datasets : list
        Names, ``use(...)`` values or objects.
    metrics : list of Metric
        The main tables show the first.
    title : str
        The report's heading.
    trials : int
        The trials of each method on each dataset.
    across : str, optional
        The dataset parameter that runs across tables and figures.
    summary : {"mean", "median"}
        The average that tables show.
    figures : list of Trend or Curves
        Figures to draw, besides the usual ones.
    published : dict
        Figures to print beside ours. It maps a row's label, and then a value of ``across``, to the first metric's
        published mean, standard deviation and number of trials.
    sweep : dict
        Maps a parameter to its values. Each method that has it gets a row for each value.
    tune : int, optional
        The number of settings that each method tries.
    edition : int, optional
        The number of ``core``'s edition. Only that suite, unchanged, carries one into its results.
    """

    name: str
    methods: Sequence[Any]
    datasets: Sequence[Any]
    metrics: Sequence[Metric]
    title: str = ""
    trials: int = 100
    across: str | None = None
    summary: Literal["mean", "median"] = "mean"
    figures: Sequence[Trend | Curves] = ()
    published: Mapping[str, Mapping[Any, tuple[float, float, int]]] = field(default_factory=dict)
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    tune: int | None = None
    edition: int | None = None
