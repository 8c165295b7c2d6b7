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
from dre_bench.bench.harness.staleness import review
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
    """Return a suite, to inspect it or to change it with ``dataclasses.replace``.

    Parameters
    ----------
    name : str or path
        A built-in suite's name, or a Python file that defines ``SUITE``.

    Returns
    -------
    Suite
    """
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
    refit: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Run a suite: fit and score the trials that ``out`` lacks, and write the report there.

    A method or dataset is a name with any parameters (``"gan:epochs=50"``), a ``use(...)`` value, or an object.

    Parameters
    ----------
    suite : Suite, str or path
        A suite, a built-in suite's name, or a Python file that defines ``SUITE``.
    methods, datasets : list, optional
        Run only these, in place of the suite's. A name that the suite has takes the suite's settings.
    add_methods, add_datasets : list, optional
        Run these too.
    where : dict, optional
        Keep only the datasets whose parameters, or whose ``label``, have these values: ``{"dim": [10, 50]}``.
    trials : int, optional
        Trials of each method on each dataset. The default is the suite's.
    seed : int
        The seed from which every trial's own seeds are derived.
    jobs : int, optional
        Worker processes. The default is one for each core.
    devices : str
        ``"auto"``, ``"cpu"``, or GPUs such as ``"cuda:0,cuda:1"``.
    timeout : float, optional
        Seconds after which a trial is stopped and counted as timed out.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    data_dir : path, optional
        The folder of files that a dataset needs.
    out : path, optional
        The folder of results. The default is ``results/<suite>``.
    verbose : bool
        Show progress, and print the main tables.
    tune : int, optional
        Let each method try this many settings in each trial, and choose on held-out training rows.
    sweep : dict, optional
        Make a row for each value of a method's parameter: ``{"alpha": [0.1, 0.5]}``.
    reference : bool
        Take the scores shipped with the package wherever the code, settings and data match.
    dry_run : bool
        Fit and write nothing, and count the trials instead.
    refit : str or list of str, optional
        Rows to fit again, whatever is stored or shipped. Every later report uses the new fits.

    Returns
    -------
    pandas.DataFrame
        The lines of ``trials.csv``: one for each method, dataset, trial and metric, with its ``value`` and ``status``.
        With ``dry_run``, each cell's counts of trials: ``stored``, ``shipped`` and ``left``.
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
    plan = plan.refitting([refit] if isinstance(refit, str) else refit)
    if dry_run:
        return count_trials(plan, folder, reference, verbose)
    results = execute(
        plan, folder, command, jobs, devices, timeout, scheduler, verbose, owns_folder=True, reference=reference
    )
    results.warn()  # of a file that was edited during the run
    return _present(results, results, folder, current_text(results, folder), verbose)


def report(folder: str | Path, *, rows: Choice = (), verbose: bool = False) -> pd.DataFrame:
    """Write the report of the latest run in a folder, finished or not. Nothing is fitted.

    Parameters
    ----------
    folder : path
        The run's folder.
    rows : str, list or dict, optional
        Report on these rows alone, with any new names (``"mine=Ours,gan"``), in the subfolder ``chosen``.
    verbose : bool
        Print the main tables.

    Returns
    -------
    pandas.DataFrame
        The lines of ``trials.csv``, as ``run`` returns them.
    """
    folder = Path(folder)
    whole = open_results(folder)
    shown = whole.of_rows(chosen(rows, row_names(whole), "row")) if rows else whole
    return _present(shown, whole, folder / "chosen" if rows else folder, None, verbose)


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
    review(plan, store)
    if reference:
        description["shipped"] = borrow(plan, store)
    runner = Runner(replace(plan, description=description), store, timeout)
    for method in (lane.cell.method for lane in runner.lanes if lane.needs_fits):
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
        store.save_marks()
        take_over(folder, description, from_other_suites=owns_folder)
        if runner.lanes:
            runner.run(slots, progress, insist_on_gpu=devices != "auto")
    return collect(description, store)


def _present(results: Results, whole: Results, folder: Path, text: str | None, verbose: bool) -> pd.DataFrame:
    """Write the report of some or all of a run's rows, unless ``text`` holds the tables of one that is up to date."""
    if text is None:
        # These are slow to import, and not needed to refuse bad input.
        from dre_bench.bench.reports.output import write_report
        from dre_bench.bench.standing.of_run import lead_of

        text = write_report(results, folder, lead_of(whole, results))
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
