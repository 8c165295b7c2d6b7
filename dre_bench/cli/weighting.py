"""The commands on users' own tables. Each parameter is the keyword of the same name in Python."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

import dre_bench
from dre_bench.cli import options
from dre_bench.cli.options import SPEC
from dre_bench.protocol import RETRIED

Numerator = Annotated[Path, Option(help="The sample to be matched: the target. CSV, TSV, xlsx, Parquet or .npy.")]
Denominator = Annotated[Path, Option(help="The sample to be weighted: the source.")]
Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these columns out.")]
Ids = Annotated[list[str] | None, Option("--id", metavar="A,B", help="Columns that identify rows; never features.")]
DropMissing = Annotated[bool, Option("--drop-missing", help="Leave out rows with an empty, NaN or infinite cell.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark, where a file leaves it open.")]
Folds = Annotated[int, Option(min=2, max=100, help="Parts for cross-validation.")]
Categorical = Annotated[list[str] | None, Option(metavar="A,B", help="Columns whose numbers are codes.")]
NumeratorWeight = Annotated[str | None, Option(metavar="COLUMN", help="The numerator's sampling weights.")]
DenominatorWeight = Annotated[str | None, Option(metavar="COLUMN", help="The denominator's sampling weights.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows that share its value, as a person's do, stay together.")
]
Encoding = Annotated[str | None, Option(help="Of text files.  [default: UTF-8, UTF-16 or Windows-1252]")]
Separator = Annotated[
    str | None, Option(metavar="CHARACTER", help="Between cells, where a file leaves it open; or tab.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="Where dates such as 01/02/2024 leave it open.")
]
Threads = Annotated[int | None, Option(help="Methods fitted at once.  [default: one for each core, up to 4]")]
Table = Annotated[Path, Option(help="The weights: .csv, .tsv or .parquet.")]


def compare(
    context: Context,
    numerator: Numerator,
    denominator: Denominator,
    methods: Annotated[
        list[str] | None, Option("--method", metavar=SPEC, help="Compare these, not the usual ones.")
    ] = None,
    add_methods: Annotated[list[str] | None, Option("--add-method", metavar=SPEC, help="Compare these too.")] = None,
    columns: Columns = None,
    exclude: Exclude = None,
    ids: Ids = None,
    categorical: Categorical = None,
    numerator_weight: NumeratorWeight = None,
    denominator_weight: DenominatorWeight = None,
    group: Group = None,
    drop_missing: DropMissing = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    day_first: DayFirst = None,
    folds: Folds = 5,
    most_rows: Annotated[int, Option(min=10, help="Rows a side; larger files are subsampled.")] = 10_000,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    devices: options.Devices = "auto",
    timeout: options.Timeout = None,
    out: Annotated[Path, Option(help="Where the fits and ranking.csv go.")] = Path("results/compare"),
) -> None:
    """Rank methods on your two files, by held-out loss."""
    comparison = dre_bench.compare(**_keywords(context), verbose=True)
    print(comparison)
    raise Exit(int(comparison.ranking["status"].isin(RETRIED).any()))


def weights(
    context: Context,
    numerator: Numerator,
    denominator: Denominator,
    out: Annotated[Path, Option(help="The weights: .csv, .tsv or .parquet. A plot and a page are written beside it.")],
    method: Annotated[str, Option(metavar=SPEC, help="The estimator.")] = "auto",
    columns: Columns = None,
    exclude: Exclude = None,
    ids: Ids = None,
    categorical: Categorical = None,
    numerator_weight: NumeratorWeight = None,
    denominator_weight: DenominatorWeight = None,
    group: Group = None,
    drop_missing: DropMissing = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    day_first: DayFirst = None,
    folds: Folds = 5,
    clip: Annotated[float | None, Option(help="Lower any larger ratio to this.")] = None,
    calibrate: Annotated[bool, Option("--calibrate", help="Match the numerator's means exactly.")] = False,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Keep the model in this file, for `apply`.")] = None,
    seed: options.Seed = 0,
    jobs: Threads = None,
) -> None:
    """Write a weight for each denominator row, to make that sample resemble the numerator."""
    print(dre_bench.weights(**_keywords(context), verbose=True))


def apply(
    context: Context,
    model: Annotated[Path, Argument(help="From `weights --save`. Loading it runs code, so it must be one you trust.")],
    denominator: Denominator,
    out: Table,
    denominator_weight: DenominatorWeight = None,
    ids: Ids = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    day_first: DayFirst = None,
) -> None:
    """Weight new rows by a saved model."""
    print(dre_bench.apply(**_keywords(context)))


def drift(
    context: Context,
    numerator: Annotated[Path, Option(help="One sample, such as the newer.")],
    denominator: Annotated[Path, Option(help="The other.")],
    method: Annotated[str | None, Option(metavar=SPEC, help="Score rows by this, not by four fast methods.")] = None,
    columns: Columns = None,
    exclude: Exclude = None,
    ids: Ids = None,
    categorical: Categorical = None,
    numerator_weight: NumeratorWeight = None,
    denominator_weight: DenominatorWeight = None,
    group: Group = None,
    drop_missing: DropMissing = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    day_first: DayFirst = None,
    seed: options.Seed = 0,
    jobs: Threads = None,
) -> None:
    """Test whether two samples differ, and name the columns responsible."""
    print(dre_bench.drift(**_keywords(context), verbose=True))


def _names(values: list[str] | None) -> list[str]:
    """A list option may be repeated, or hold commas."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def _keywords(context: Context) -> dict[str, Any]:
    lists = ("columns", "exclude", "ids", "categorical")
    return {name: _names(value) if name in lists else value for name, value in context.params.items()}


COMMANDS = {"compare": compare, "weights": weights, "apply": apply, "drift": drift}
