"""The typed description of a run, with its rows and tasks. It is all that a view needs besides the trials."""

import re
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_serializer

from dre_bench.bench.harness.store import Record
from dre_bench.protocol import TASK_ERROR

MOST_TRIALS = 100_000
BUILT_IN_SUFFIX = " (built-in)"
_BUDGET_IN_TITLE = re.compile(r"(?<=[:,])tune=\d+,|[:,]tune=\d+$")
_OF_ONE_FOLDER = {"trial", "stage", "value", "stack", "device", "fit"}  # fields of a record that never travel


class Model(BaseModel):
    """Ignores the fields that a newer release has added."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    def but(self, **fields: Any) -> Self:
        """Return a copy with these fields changed."""
        return self.model_copy(update=fields)


class RunMetric(Model):
    key: str
    name: str
    title: str
    better: Literal["lower", "higher"] | None = "lower"
    about: str = ""
    code: dict[str, str] = {}  # a digest of each of the user's files behind it, by path
    recipe: Any = None  # how to make it again

    @property
    def is_each_tasks_own(self) -> bool:
        return self.name == TASK_ERROR


class RunTask(Model):
    id: str  # a hash of its name and parameters, which needs none of its files
    key: str | None = None  # a hash that also covers its code and content
    name: str
    label: str
    named: bool = True  # the label was given, and not derived from the parameters
    params: dict[str, Any]
    keyed: list[str]  # the parameters that count in keys
    cites: list[str] = []
    kind: str | None = None
    heading: str = ""  # the kind's name in a narrow table
    aspect: str = ""  # the column that averages its kind with others
    about: str = ""
    error: RunMetric | None = None  # what computes `task_error` here
    code: dict[str, str] = {}
    recipe: Any = None

    @property
    def settings(self) -> dict[str, Any]:
        return {name: self.params.get(name) for name in self.keyed}


class RowCell(Model):
    """One row on one task."""

    key: str
    params: dict[str, Any] = {}
    published: tuple[float, float, int] | None = None  # a mean, a standard deviation and a number of trials


class Row(Model):
    """A method with its settings."""

    label: str  # what files and options call it
    title: str  # what tables call it
    method: str
    key: str | None = None  # a hash of its code and settings, whichever tasks it ran on
    untuned_key: str | None = None
    budget: int = 1  # the settings that it tried
    offered: int | None = None  # the settings that it was allowed
    composite: bool = False
    family: str = ""
    is_plug_in: bool = False
    is_own: bool = False  # the user added it
    unswept_title: str = ""
    swept: dict[str, Any] = {}
    space: dict[str, str] = {}
    cites: list[str] = []
    designed_on: list[str] = []  # the datasets that its defaults were settled on
    departures: list[str] = []  # the parameters in which it differs from the suite's own rows
    code: dict[str, str] = {}
    inputs: dict[str, str] = {}  # in an exported file, a digest of each other file that its fits read
    early_code: str | None = None  # all that a release before 0.4 says of its file
    recipe: Any = None
    cells: dict[str, RowCell] = {}  # by the task's id

    @property
    def plain_title(self) -> str:
        """Its title without what only sets it apart from a namesake in one run."""
        return _BUDGET_IN_TITLE.sub("", self.title).replace(BUILT_IN_SUFFIX, "")


class RunFigure(Model):
    kind: str  # trend, curves or sweep
    name: str
    metrics: list[str] = []
    x: str | None = None
    estimates_of_x: list[str] = []
    series: list[str] = []
    parameter: str = ""


class ScoredTrial(Model):
    """A trial without its predictions."""

    fit: Record
    scores: dict[str, float | None] = {}  # by the metric's key
    failed_scores: dict[str, Record] = {}
    ratios: str | None = None  # log ratios on a few test rows, for figures: float16 in base 64

    @field_serializer("fit")
    def _fit_fields(self, fit: Record) -> dict[str, Any]:
        unused = _OF_ONE_FOLDER if fit.drawn else {*_OF_ONE_FOLDER, "drawn"}
        return {name: value for name, value in vars(fit).items() if name not in unused}


class Scores(Model):
    """Trials in the form in which the package ships them, and in which they are exported."""

    provenance: list[dict[str, str]] = []
    trials: dict[str, dict[str, ScoredTrial]] = {}  # by the cell's key and the trial's number
    rows: dict[str, list[float]] = {}  # by the cell's key, the signature of its first trial's samples
    roster: list[Row] = []  # in a shipped file of a suite with an edition


class Run(Model):
    version: str | None = None  # of the package; releases before 0.4 did not record it
    suite: str
    edition: int | None = None  # only an unchanged built-in suite has one
    is_changed: bool = False  # it has the name of a suite with an edition, but other tasks, errors or trials
    title: str
    command: str = ""
    directory: str = ""  # where the command ran
    started: int = 0  # in nanoseconds
    seed: int
    trials: int = Field(ge=1, le=MOST_TRIALS)
    tune: int | None = None
    across: str | None = None
    summary: Literal["mean", "median"]
    figures: list[RunFigure]
    metrics: list[RunMetric] = Field(min_length=1)
    tasks: list[RunTask] = Field(min_length=1)
    suite_tasks: list[str] = []  # the ids of all the suite's tasks, of which a run may have only some
    task_count: int = 0  # their number, which is all that release 0.4 recorded of them
    rows: list[Row]
    shipped: Scores = Scores()  # a copy of the trials that it borrowed, so that its report outlives them
    merged: bool = False
    early_keys: dict[str, str] | None = None  # for a run before 0.4; see `Store`

    @property
    def name(self) -> str:
        """What titles and captions call the suite."""
        return f"{self.suite} (changed)" if self.is_changed else self.suite

    @property
    def has_kinds(self) -> bool:
        return any(task.kind for task in self.tasks)

    def metric_on(self, task: RunTask, metric: RunMetric) -> RunMetric:
        """Return what computes one of the run's metrics on a task."""
        return task.error if task.error and metric.is_each_tasks_own else metric

    def error_of(self, task: RunTask) -> RunMetric:
        """Return the metric by which a standing judges a task."""
        return task.error or self.metrics[0]

    def cells(self) -> Iterator[tuple[int, Row, RowCell]]:
        """Yield each cell with its task's position and its row, task by task."""
        for column, task in enumerate(self.tasks):
            for row in self.rows:
                if cell := row.cells.get(task.id):
                    yield column, row, cell
