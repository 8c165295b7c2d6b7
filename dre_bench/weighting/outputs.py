"""Build the table of weights, and write it with the files that accompany it."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from dre_bench.common.files import atomic, require_not_input, write_csv
from dre_bench.common.samples import column_key
from dre_bench.protocol import Array, InputError


def weights_table(ids: pd.DataFrame, ratio: Array, sampling_weights: Array | None) -> pd.DataFrame:
    """Build the output table: ``row``, the ids and ``weight``, and also ``ratio`` if there are sampling weights."""
    values = {"weight": ratio}
    if sampling_weights is not None:
        values = {"ratio": ratio, "weight": sampling_weights * ratio}

    def title(name: str) -> str:
        if column_key(name) in ("row", *values):
            return f"input_{name}"
        return name or "input_index"

    table = ids.rename(columns=title)
    table.insert(0, "row", np.arange(1, len(table) + 1))
    return table.assign(**values)


def require_writable(out: Path | None, others: Iterable[Path], inputs: Iterable[object]) -> None:
    """Raise if an output cannot be written or would overwrite an input. Call it before fitting, to fail early."""
    if out is not None and out.suffix.lower() not in (".csv", ".tsv", ".parquet"):
        raise InputError(f"The output must end in .csv, .tsv or .parquet: {out}")
    paths = list(others) if out is None else [out, *others]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"Two outputs would be one file, among {', '.join(map(str, paths))}.")
    inputs = list(inputs)
    for path in paths:
        _require_writable_file(path, inputs)


def _require_writable_file(path: Path, inputs: list[object]) -> None:
    try:
        require_not_input([path], inputs)
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest_folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    input_paths = [Path(given) for given in inputs if isinstance(given, str | Path)]
    for folder in input_paths:
        if folder.resolve() in path.resolve().parents:
            raise InputError(f"{path} would become part of the input {folder}. Write it elsewhere.")


def write_all(table: pd.DataFrame, out: Path | None, beside: Mapping[Path, bytes]) -> None:
    """Write the table and the files in ``beside``. If writing the table fails, none of them appears."""
    with ExitStack() as pending:
        for path, content in beside.items():
            pending.enter_context(atomic(path)).write(content)
        if out is not None and out.suffix.lower() == ".parquet":
            with atomic(out) as stream:
                mixed = [name for name, column in table.items() if column.dtype == object]
                table.astype(dict.fromkeys(mixed, "string")).to_parquet(stream, index=False)
        elif out is not None:
            separator = "\t" if out.suffix.lower() == ".tsv" else ","
            write_csv(out, table, separator)
