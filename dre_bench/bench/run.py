"""Running a suite, and reporting on what is stored."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.harness.chosen_rows import choose, filter_datasets
from dre_bench.bench.harness.cluster import cluster_slots
from dre_bench.bench.harness.dry_run import count_trials
from dre_bench.bench.harness.plan import Plan, make_plan
from dre_bench.bench.harness.results import Results, collect, open_results
from dre_bench.bench.harness.runner import Runner
from dre_bench.bench.harness.shipped import borrow
from dre_bench.bench.harness.slots import LocalSlot, find_gpus, local_slots, working_gpus
from dre_bench.bench.harness.store import Store
from dre_bench.bench.reports.choice import Choice, chosen, row_names
from dre_bench.bench.reports.freshness import current_text, mark_current
from dre_bench.bench.succession import take_over
from dre_bench.common.files import file_stem
from dre_bench.plugins import registry
from dre_bench.plugins.components import require_modules
from dre_bench.plugins.parameters import setting_text
from dre_bench.plugins.sources import load_file
from dre_bench.protocol import InputError, Spec, Suite

_MOST_JOBS = 4096


def load_suite(name: str | Path) -> Suite:
    """Return a built-in suite, or the ``SUITE`` of a Python file."""
    name, known = str(name), registry.built_in_names("suite")
    if not name.endswith(".py") and name not in known:
        raise registry.unknown("suite", name, known)
    module = registry.built_in_module("suite", name) if name in known else load_file(Path(name))
    if not isinstance(suite := getattr(module, "SUITE", None), Suite):
        raise InputError(f"{name} must define SUITE = Suite(...).")
    if name in known:
        return replace(
            suite, methods=list(map(_built_in, suite.methods)), datasets=list(map(_built_in, suite.datasets))
        )
    return suite


def _built_in(row: str | Spec) -> str | Spec:
    return registry.BuiltIn(row) if isinstance(row, str) else replace(row, target=registry.BuiltIn(row.target))


def run(
    suite: Suite | str | Path,
    *,
    methods: Sequence[Any] = (),
    add_methods: Sequence[Any] = (),
    datasets: Sequence[Any] = (),
    add_datasets: Sequence[Any] = (),
    where: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    devices: str = "auto",
    timeout: float | None = None,
    scheduler: str | None = None,
    data_dir: str | Path | None = None,
    out: str | Path | None = None,
    verbose: bool = False,
    tune: int | None = None,
    sweep: Mapping[str, Any] | None = None,
    reference: bool = False,
    dry_run: bool = False,
) -> pd.DataFrame:
    """Compute what ``out`` lacks, write the report there, and return the rows of trials.csv.

    The arguments are the flags of the ``run`` command. Methods and datasets are names, ``use(...)``
    values or objects. ``verbose`` shows progress and prints the main tables.
    ``dry_run`` writes nothing, and returns each cell's counts of trials: ``stored``, ``shipped`` and ``left``.
    """
    lists = {"method": methods, "add-method": add_methods, "dataset": datasets, "add-dataset": add_datasets}
    lists = {flag: [items] if isinstance(items, str | Spec) else items for flag, items in lists.items()}
    grid = {name: _as_list(values) for name, values in (sweep or {}).items()}
    experiment = suite if isinstance(suite, Suite) else load_suite(suite)
    experiment = replace(experiment, sweep={**experiment.sweep, **grid}, tune=experiment.tune if tune is None else tune)
    plan = make_plan(
        experiment,
        choose(experiment.methods, lists["method"], lists["add-method"]),
        filter_datasets(choose(experiment.datasets, lists["dataset"], lists["add-dataset"], "dataset"), where or {}),
        experiment.trials if trials is None else trials,
        seed,
        Path(data_dir) if data_dir else None,
    )
    flags = {"suite": [suite], **lists, "where": [_condition(*item) for item in (where or {}).items()]}
    flags |= {"trials": [plan.trials], "seed": [seed], "timeout": [timeout], "data-dir": [data_dir]}
    flags |= {"tune": [tune], "sweep": [_condition(*item) for item in grid.items()]}
    command = _command(flags) + " --reference" * reference
    folder = Path("results", file_stem(experiment.name)) if out is None else Path(out)
    if dry_run:
        return count_trials(plan, folder, reference, verbose)
    results = execute(
        plan, folder, command, jobs, devices, timeout, scheduler, verbose, owns_folder=True, reference=reference
    )
    return _present(results, folder, current_text(results, folder), verbose)


def report(folder: str | Path, *, rows: Choice = (), verbose: bool = False) -> pd.DataFrame:
    """Write the report of the latest run in a folder, finished or not, and return its trials.

    With ``rows``, as ``table`` takes them, a report of those alone goes to the subfolder ``chosen``.
    """
    folder = Path(folder)
    results = open_results(folder)
    if rows:
        results, folder = results.of_rows(chosen(rows, row_names(results), "row")), folder / "chosen"
    return _present(results, folder, None, verbose)


def execute(
    plan: Plan,
    folder: Path,
    command: str,
    jobs: int | None,
    devices: str,
    timeout: float | None,
    scheduler: str | None,
    progress: bool,
    *,
    owns_folder: bool = False,
    reference: bool = False,
) -> Results:
    """Compute what the folder lacks. Only a run that ``owns_folder`` may replace another suite's description."""
    if jobs is not None and not 1 <= jobs <= _MOST_JOBS:
        raise InputError(f"The number of jobs must be from 1 to {_MOST_JOBS}, not {jobs}.")
    if timeout is not None and not 0 < timeout <= 1e6:
        raise InputError(f"The time-out must be above 0 and at most 1e6 seconds, not {timeout}.")
    if scheduler and devices not in ("auto", "cpu"):
        raise InputError("With a scheduler, devices must be auto or cpu: the workers say which GPUs they have.")
    description = {**plan.description, "command": command}
    store = Store(folder)
    store.set_aside(store.damaged, ".damaged")
    if reference:
        description["shipped"] = borrow(plan, store)
    runner = Runner(replace(plan, description=description), store, timeout)
    for method in (lane.cell.method for lane in runner.lanes if lane.scores):
        require_modules(method.traits.requires if method.traits.built_in else (), method.name)
    with ExitStack() as cleanup:
        if scheduler:
            slots = cluster_slots(scheduler, jobs, devices == "auto" and bool(runner.stacked))
        else:
            # Looking for GPUs means importing torch, which a run with no stacks can do without.
            names = find_gpus("cpu" if devices == "auto" and not runner.stacked else devices)
            gpus = [cleanup.enter_context(closing(LocalSlot(name))) for name in names if runner.stacked]
            slots = local_slots(jobs, working_gpus(gpus, optional=devices == "auto"))
        for slot in slots:
            cleanup.callback(slot.close)
        take_over(folder, description, from_other_suites=owns_folder)
        if runner.lanes:
            runner.run(slots, progress, insist_on_gpu=devices != "auto")
    return collect(description, store)


def _present(results: Results, folder: Path, text: str | None, verbose: bool) -> pd.DataFrame:
    """Writes the report, unless ``text`` holds the tables of one that is up to date."""
    if text is None:
        from dre_bench.bench.reports.output import write_report  # slow to import, and not needed to refuse bad input

        text = write_report(results, folder)
        mark_current(results, folder, text)
    if verbose:
        print(f"{text}\n\nAll tables and figures: {folder / 'report.html'}")
    return results.trials()


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _condition(key: str, values: Any) -> str:
    return f"{key}={','.join(map(setting_text, _as_list(values)))}"


def _command(flags: Mapping[str, Sequence[Any]]) -> str:
    given = [(flag, value) for flag, values in flags.items() for value in values if value is not None]
    if not all(isinstance(value, str | int | float | Path) for _, value in given):
        return "# Run from Python with dre_bench.run(...), on objects that a command line cannot name."
    return shlex.join(
        ["python", "-m", "dre_bench", "run", *(x for flag, value in given for x in (f"--{flag}", str(value)))]
    )
