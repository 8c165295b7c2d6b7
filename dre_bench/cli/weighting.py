"""The commands on users' own tables. Each parameter is the keyword of the same name in Python."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

import dre_bench
from dre_bench.cli import options
from dre_bench.cli.options import SPEC
from dre_bench.common.signatures import with_options_of
from dre_bench.protocol import RETRIED

Texts = list[str] | None
Numerator = Annotated[Path, Option(help="The sample to be matched: the target. CSV, TSV, xlsx, Parquet or .npy.")]
Denominator = Annotated[Path, Option(help="The sample to be weighted: the source.")]
Ids = Annotated[Texts, Option("--id", metavar="A,B", help="Columns that identify rows; never features.")]
# An option of one column is a list too, so that a repeated flag is refused and not overwritten.
DenominatorWeight = Annotated[Texts, Option(metavar="COLUMN", help="The denominator's sampling weights.")]
Folds = Annotated[int, Option(min=2, max=100, help="Folds for cross-validation.")]
Threads = Annotated[int | None, Option(help="Methods fitted at once.  [default: one for each core, up to 4]")]
_COLUMN_LISTS = ("columns", "exclude", "ids", "categorical", "group")


def _roles(
    columns: Annotated[Texts, Option(metavar="A,B", help="Use only these columns.")] = None,
    exclude: Annotated[Texts, Option(metavar="A,B", help="Leave these columns out.")] = None,
    ids: Ids = None,
    categorical: Annotated[Texts, Option(metavar="A,B", help="Columns whose numbers are codes.")] = None,
    numerator_count: Annotated[
        Texts, Option(metavar="COLUMN", help="The counts in a census table, of cells or of margins.")
    ] = None,
    numerator_weight: Annotated[Texts, Option(metavar="COLUMN", help="The numerator's sampling weights.")] = None,
    denominator_weight: DenominatorWeight = None,
    group: Annotated[Texts, Option(metavar="A,B", help="Columns that together group dependent rows.")] = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out rows with an empty, NaN or infinite cell.")
    ] = False,
) -> None:
    """Gather the options that say what each column is."""


def _spelling(
    encoding: Annotated[str | None, Option(help="Of text files.  [default: UTF-8, UTF-16 or Windows-1252]")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark, if a file is ambiguous.")] = None,
    separator: Annotated[
        str | None, Option(metavar="CHARACTER", help="The character between cells, or tab, or space.")
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read dates such as 01/02/2024.")
    ] = None,
    missing: Annotated[
        Texts, Option(metavar="[COLUMN=]VALUE", help="A code for a missing value, in one column or all. Repeatable.")
    ] = None,
) -> None:
    """Gather the options that say how a file is written."""


@with_options_of(_roles, _spelling)
def compare(
    context: Context,
    numerator: Numerator,
    denominator: Denominator,
    methods: Annotated[Texts, Option("--method", metavar=SPEC, help="Compare these, not the usual ones.")] = None,
    add_methods: Annotated[Texts, Option("--add-method", metavar=SPEC, help="Compare these too.")] = None,
    folds: Folds = 5,
    most_rows: Annotated[int, Option(min=10, help="Subsample each file to this many rows.")] = 10_000,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    devices: options.Devices = "auto",
    timeout: options.Timeout = None,
    out: Annotated[Path, Option(help="Where the fits and ranking.csv go.")] = Path("results/compare"),
    **_: Any,
) -> None:
    """Rank methods on your two files, by held-out loss."""
    comparison = dre_bench.compare(**_keywords(context), verbose=True)
    print(comparison)
    has_failures = comparison.ranking["status"].isin(RETRIED).any()
    raise Exit(1 if has_failures else 0)


@with_options_of(_roles, _spelling)
def weights(
    context: Context,
    numerator: Numerator,
    denominator: Denominator,
    out: Annotated[Path, Option(help="The weights: .csv, .tsv or .parquet. A plot and a page are written beside it.")],
    method: Annotated[str | None, Option(metavar=SPEC, help="The estimator.  [default: balanced]")] = None,
    outcomes: Annotated[
        Texts, Option("--outcome", metavar="COLUMN", help="Give its weighted mean, with a 95% interval. Repeatable.")
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, max=100, help="Folds for a method that is cross-fitted.  [default: 5]")
    ] = None,
    clip: Annotated[float | None, Option(help="Lower any larger ratio to this.")] = None,
    calibrate: Annotated[bool, Option("--calibrate", help="Match the numerator's means exactly.")] = False,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Keep the model in this file, for `apply`.")] = None,
    seed: options.Seed = 0,
    jobs: Threads = None,
    **_: Any,
) -> None:
    """Write a weight for each denominator row, to make that sample resemble the numerator."""
    print(dre_bench.weights(**_keywords(context), verbose=True))
    print(f"\nThe weights are in {out}, and all the diagnostics in {out.with_suffix('.balance.html')}.")


@with_options_of(_spelling)
def apply(
    context: Context,
    model: Annotated[Path, Argument(help="From `weights --save`. Loading it runs code, so it must be one you trust.")],
    denominator: Denominator,
    out: Annotated[Path, Option(help="The weights: .csv, .tsv or .parquet.")],
    denominator_weight: DenominatorWeight = None,
    ids: Ids = None,
    **_: Any,
) -> None:
    """Weight new rows by a saved model."""
    print(dre_bench.apply(**_keywords(context)))


@with_options_of(_roles, _spelling)
def drift(
    context: Context,
    numerator: Annotated[Path, Option(help="One sample, such as the newer.")],
    denominator: Annotated[Path, Option(help="The other.")],
    method: Annotated[str | None, Option(metavar=SPEC, help="Score rows by this, not by four fast methods.")] = None,
    seed: options.Seed = 0,
    jobs: Threads = None,
    **_: Any,
) -> None:
    """Test whether two samples differ, and name the columns responsible."""
    print(dre_bench.drift(**_keywords(context), verbose=True))


def _keywords(context: Context) -> dict[str, Any]:
    given = {name: value for name, value in context.params.items() if value is not None}
    return {name: _names(value) if name in _COLUMN_LISTS else value for name, value in given.items()}


def _names(values: Texts) -> list[str]:
    """Flatten a list option, which may be repeated or may hold names separated by commas."""
    names = [name.strip() for value in values or () for name in value.split(",")]
    return [name for name in names if name]


COMMANDS = {"compare": compare, "weights": weights, "apply": apply, "drift": drift}
