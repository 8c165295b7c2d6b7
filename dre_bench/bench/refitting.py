"""Run as a script by ``verify``, in the folder where it unpacked a stranger's code: fit a description's rows again.

It is a process of its own, so that the stranger's modules never meet the reviewer's.
"""

import sys
from dataclasses import replace
from pathlib import Path

from dre_bench.bench.execution import Resources, execute
from dre_bench.bench.harness.describing import suite_task_ids
from dre_bench.bench.harness.description import Row, Run, RunTask
from dre_bench.bench.harness.history import read_latest
from dre_bench.bench.harness.plan import Plan, plan_rows
from dre_bench.bench.harness.recipes import made
from dre_bench.bench.harness.rows import RowSpec
from dre_bench.bench.results.packing_list import import_root
from dre_bench.bench.run import load_suite
from dre_bench.common.errors import describe
from dre_bench.common.files import write_text
from dre_bench.protocol import InputError, Spec, Suite, Task

_DROP_IN_FOLDERS = {"methods", "datasets", "networks"}  # whose files are loaded by path, and not imported


def _plan(run: Run) -> Plan:
    if run.edition:  # whose tasks and errors are the reviewer's own, whatever the file says of them
        official = load_suite(run.suite)
        by_id = dict(zip(suite_task_ids(official), official.datasets, strict=True))
        datasets = [replace(by_id[task.id], adds_error=True) for task in run.tasks]
    else:
        datasets = [_task(run, task) for task in run.tasks]
    suite = Suite(name="verify", methods=[], datasets=datasets, metrics=[])
    return plan_rows(suite, list(map(_row, run.rows)), datasets, run.trials, run.seed, None)


def _task(run: Run, task: RunTask) -> Task:
    spec: Spec = made(task.recipe)
    error = made(run.error_of(task).recipe)
    return Task(spec.target, spec.params, task.label, kind="", heading="", error=error, about="", adds_error=True)


def _row(row: Row) -> RowSpec:
    spec, fixed = made(row.recipe)
    return RowSpec(spec, label=row.label, title=row.label, unswept_title=row.label, fixed=frozenset(fixed))


def _main(scratch: Path, *, progress: bool) -> None:
    """Fit the run that a folder describes into its subfolder ``results``, or say why not in ``reason.txt``."""
    run = read_latest(scratch)
    project = Path.cwd()
    roots = {import_root(path) for path in project.rglob("*.py")} - {project / name for name in _DROP_IN_FOLDERS}
    sys.path[:0] = map(str, [project, *sorted(roots)])
    try:
        execute(_plan(run), scratch / "results", Resources(), progress=progress, owns_folder=True)
    except Exception as error:  # the stranger's code may raise anything
        write_text(scratch / "reason.txt", str(error) if isinstance(error, InputError) else describe(error))
        sys.exit(2)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), progress="--progress" in sys.argv)
