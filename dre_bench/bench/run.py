"""Running a suite, and reporting on what is stored."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.execution import Resources, execute
from dre_bench.bench.harness.chosen_rows import choose, filter_datasets
from dre_bench.bench.harness.dry_run import count_trials
from dre_bench.bench.harness.plan import make_plan
from dre_bench.bench.results.loading import load_latest
from dre_bench.bench.results.names import Choice, choose_rows
from dre_bench.bench.results.results import Results
from dre_bench.common.files import file_stem
from dre_bench.plugins import registry
from dre_bench.plugins.parameters import setting_text
from dre_bench.plugins.sources import load_file
from dre_bench.protocol import InputError, Spec, Suite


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
    name = str(name)
    known = registry.built_in_names("suite")
    if not name.endswith(".py") and name not in known:
        raise registry.unknown("suite", name, known)
    module = registry.built_in_module("suite", name) if name in known else load_file(Path(name))
    suite = getattr(module, "SUITE", None)
    if not isinstance(suite, Suite):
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
    flags = {
        "suite": [suite],
        **lists,
        "where": [_condition(key, values) for key, values in (where or {}).items()],
        "trials": [plan.trials],
        "seed": [seed],
        "timeout": [timeout],
        "data-dir": [data_dir],
        "tune": [tune],
        "sweep": [_condition(key, values) for key, values in grid.items()],
    }
    plan = replace(plan, run=plan.run.but(command=_command(flags, reference=reference)))
    plan = plan.refitting([refit] if isinstance(refit, str) else refit)
    folder = Path("results", file_stem(experiment.name)) if out is None else Path(out)
    if dry_run:
        return count_trials(plan, folder, reference=reference, verbose=verbose)
    resources = Resources(jobs=jobs, devices=devices, timeout=timeout, scheduler=scheduler)
    results = execute(plan, folder, resources, progress=verbose, owns_folder=True, reference=reference)
    return _present(results, folder, verbose=verbose)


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
    if folder.is_file():
        raise InputError(f"{folder} is a file, and report takes a run's folder. `leaderboard` reads an exported file.")
    results = load_latest(folder, with_earlier_runs=bool(rows))
    if rows:
        return _present(results.showing(choose_rows(results, rows).names), folder / "chosen", verbose=verbose)
    return _present(results, folder, verbose=verbose)


def _present(results: Results, folder: Path, *, verbose: bool) -> pd.DataFrame:
    # These are slow to import, and not needed to refuse bad input.
    from dre_bench.bench.reports.output import write_report
    from dre_bench.bench.standing.of_run import lead_of

    results.warn()
    text = write_report(results, folder, lead_of(results))
    if verbose:
        print(f"{text}\n\nAll tables and figures: {folder / 'report.html'}")
    return results.trials()


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _condition(key: str, values: Any) -> str:
    return f"{key}={','.join(map(setting_text, _as_list(values)))}"


def _command(flags: Mapping[str, Sequence[Any]], *, reference: bool) -> str:
    given = [(flag, value) for flag, values in flags.items() for value in values if value is not None]
    if not all(isinstance(value, str | int | float | Path) for _, value in given):
        return "# Run from Python with dre_bench.run(...), on objects that a command line cannot name."
    words = ["python", "-m", "dre_bench", "run"]
    for flag, value in given:
        words += [f"--{flag}", str(value)]
    if reference:
        words.append("--reference")
    return shlex.join(words)
