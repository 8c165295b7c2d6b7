"""The benchmark's commands. Imports wait until a command runs, to keep --help quick."""

import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import dre_bench
from dre_bench.cli import options
from dre_bench.cli.options import SPEC
from dre_bench.protocol import RETRIED

if TYPE_CHECKING:
    import pandas as pd

Rows = Annotated[list[str] | None, Option(metavar="LABEL[=NAME],...", help="These rows, in this order.")]


def run(
    suite: Annotated[str, Option(metavar="NAME|FILE.py", help="The experiment; see `list`.")],
    method: Annotated[list[str] | None, Option(metavar=SPEC, help="Run only these methods.")] = None,
    add_method: Annotated[list[str] | None, Option(metavar=SPEC, help="Run these methods too.")] = None,
    dataset: Annotated[list[str] | None, Option(metavar=SPEC, help="Run on these datasets only.")] = None,
    add_dataset: Annotated[list[str] | None, Option(metavar=SPEC, help="Run on these datasets too.")] = None,
    where: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Keep datasets with these values.")] = None,
    tune: Annotated[int | None, Option(metavar="N", help="Every method tries N settings, its own first.")] = None,
    sweep: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="A row for each value of a parameter.")] = None,
    reference: Annotated[bool, Option("--reference", help="Take shipped scores wherever their keys match.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Count what is stored, shipped and left; fit nothing.")] = False,
    refit: Annotated[list[str] | None, Option(metavar="ROW", help="Fit this row again, whatever is stored.")] = None,
    trials: Annotated[int | None, Option(help="Trials in each cell.  [default: the suite's]")] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    devices: options.Devices = "auto",
    timeout: options.Timeout = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    data_dir: Annotated[Path | None, Option(help="The folder that holds processed_acl/.")] = None,
    out: Annotated[Path | None, Option(help="Where results go.  [default: results/<suite>]")] = None,
) -> None:
    """Run a suite. Running it again computes only what is missing."""
    trials_found = dre_bench.run(
        suite,
        methods=method or (),
        add_methods=add_method or (),
        datasets=dataset or (),
        add_datasets=add_dataset or (),
        where=_texts_by_key(where or [], "--where dim=10,50"),
        tune=tune,
        sweep=_grid(sweep or []),
        reference=reference,
        dry_run=dry_run,
        refit=refit or (),
        trials=trials,
        seed=seed,
        jobs=jobs,
        devices=devices,
        timeout=timeout,
        scheduler=scheduler,
        data_dir=data_dir,
        out=out,
        verbose=True,
    )
    if not dry_run:
        _exit_for(trials_found)


def report(folder: Annotated[Path, Argument(metavar="DIR")], rows: Rows = None) -> None:
    """Write tables and figures from what a run has stored so far. With --rows, they go to DIR/chosen."""
    _exit_for(dre_bench.report(folder, rows=rows or (), verbose=True))


def leaderboard(
    runs: Annotated[
        list[Path] | None, Argument(metavar="[RUN|FILE.zip]...", help="Folders of runs, or exported files.")
    ] = None,
    seed: Annotated[int | None, Option(help="Which of their seeds.  [default: the most recent]")] = None,
    tuned: Annotated[bool, Option("--tuned", help="Give each method its tuned row, where it has one.")] = False,
    versus: Annotated[str | None, Option(metavar="ROW", help="Compare every row with this one, in pairs.")] = None,
    rows: Rows = None,
    tasks: Annotated[bool, Option("--tasks", help="Say what each task is, instead.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A page (.html), a table (.tex, .md, .csv) or a figure (.pdf, .png).")
    ] = None,
) -> None:
    """Rank methods by one score. On the core suite, yours join the built-in ones."""
    dre_bench.leaderboard(
        runs or (), out=out, tuned=tuned, versus=versus, rows=rows or (), tasks=tasks, seed=seed, verbose=True
    )


def table(
    folder: Annotated[Path, Argument(metavar="DIR")],
    out: Annotated[Path | None, Option(help="A .tex, .md or .csv file.  [default: print it]")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="[default: the suite's first]")] = None,
    rows: Rows = None,
    columns: Annotated[list[str] | None, Option(metavar="LABEL[=NAME],...", help="These datasets.")] = None,
    versus: Annotated[str | None, Option(metavar="LABEL", help="Count wins, ties and losses against it.")] = None,
    relative: Annotated[bool, Option("--relative", help="Divide by the size of constant's score.")] = False,
    settings: Annotated[bool, Option("--settings", help="The rows' settings and search spaces instead.")] = False,
    latex_names: Annotated[bool, Option("--latex-names", help="The names that you give are LaTeX.")] = False,
    label: Annotated[str | None, Option(help="For \\ref.  [default: tab:<suite>-<metric>]")] = None,
    digits: Annotated[int | None, Option(metavar="N", help="Significant digits.  [default: 3]")] = None,
) -> None:
    """Write one table of a run, ready for a paper."""
    dre_bench.table(
        folder,
        out=out,
        metric=metric,
        rows=rows or (),
        columns=columns or (),
        versus=versus,
        relative=relative,
        settings=settings,
        latex_names=latex_names,
        label=label,
        digits=digits,
        verbose=True,
    )


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...")],
    out: Annotated[Path, Option(help="The folder for the merged run.")],
) -> None:
    """Join runs of one suite from several machines. No input is changed."""
    _exit_for(dre_bench.merge(folders, out=out, verbose=True))


def export(
    run: Annotated[Path, Argument(metavar="RUN")],
    out: Annotated[Path, Option(metavar="FILE.zip", help="The file to write.")],
    rows: Rows = None,
    no_code: Annotated[bool, Option("--no-code", help="Leave out the source files.")] = False,
) -> None:
    """Write rows' scores, settings and source as one small file, for leaderboard and verify."""
    dre_bench.export(run, out=out, rows=rows or (), no_code=no_code, verbose=True)


def verify(
    file: Annotated[Path, Argument(metavar="FILE.zip")],
    trust: Annotated[bool, Option("--trust", help="Allow the file's code to run, with all your rights.")] = False,
    tasks: Annotated[int, Option(metavar="N", help="How many tasks to fit again.")] = 6,
) -> None:
    """Fit a random sample of an exported file's tasks again. Exit with 0 if the scores agree, and 1 if not."""
    verdicts = dre_bench.verify(file, trust=trust, tasks=tasks, verbose=True)
    raise Exit(0 if verdicts["agrees"].all() else 1)


class Template(StrEnum):
    method = "method"
    loss = "loss"
    path = "path"
    dataset = "dataset"
    network = "network"


def list_all(name: Annotated[str | None, Argument(help="Show this method's or dataset's parameters.")] = None) -> None:
    """List the suites, methods, datasets and networks."""
    from tabulate import tabulate

    from dre_bench.bench.catalog import catalog, parameters_of

    for title, entries in (catalog() if name is None else parameters_of(name)).items():
        print(f"{title}\n{textwrap.indent(tabulate(entries.items(), tablefmt='plain', disable_numparse=True), '  ')}\n")


def new(kind: Template, name: str) -> None:
    """Write a working plug-in to edit: NAME.py in methods/, datasets/ or networks/."""
    from dre_bench.bench.scaffold import scaffold

    print(f"Wrote {scaffold(kind.value, name)}. Edit it, then:")
    spec = f"alpha_div:network={name}" if kind is Template.network else name
    if kind is not Template.dataset:
        print(f"  python -m dre_bench check {spec}")
    print(f"  python -m dre_bench run --suite smoke --add-{'dataset' if kind is Template.dataset else 'method'} {spec}")


def check(
    name: Annotated[str, Argument(metavar=SPEC)],
    paired: Annotated[bool, Option("--paired", help="On paired data, with a split.")] = False,
) -> None:
    """Check that a method keeps the protocol, and say how to mend it."""
    findings = dre_bench.check(name, paired=paired, verbose=True)
    for title, finding in findings.items():
        print(f"FAIL {title}: {finding}")
    if not findings:
        print(f"{name} passes every check.")
    raise Exit(int(bool(findings)))


def _exit_for(trials: "pd.DataFrame") -> None:
    raise Exit(int(trials["status"].isin(RETRIED).any()))


def _texts_by_key(texts: list[str], example: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in texts:
        key, _, values = text.partition("=")
        if not values.strip(", "):
            raise dre_bench.InputError(f"Cannot read {text!r}. Write it like {example}.")
        found.setdefault(key.strip(), []).append(values.strip())
    return found


def _grid(texts: list[str]) -> dict[str, list[Any]]:
    from dre_bench.plugins.parameters import parse_value, split_list

    by_key = _texts_by_key(texts, "--sweep alpha=0.1,0.5")
    return {key: [parse_value(value) for value in split_list(",".join(lists))] for key, lists in by_key.items()}


COMMANDS = {
    "run": run,
    "report": report,
    "table": table,
    "leaderboard": leaderboard,
    "merge": merge,
    "export": export,
    "verify": verify,
    "list": list_all,
    "new": new,
    "check": check,
}
