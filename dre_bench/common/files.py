"""Writing files so that nobody ever sees half of one, and so that users' text stays text."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import IO, TYPE_CHECKING

from dre_bench.protocol import InputError, encodable

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"(?![+-]\d+(\.\d*)?$)[=+\-@\t\r]")


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for writing under a temporary name, and rename it to ``path`` once it is complete and on disk."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Files already written are intact; "
            "mend the cause and run the command again."
        ) from error


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, with any lone surrogates spelled out."""
    with atomic(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_csv(path: Path, frame: "pd.DataFrame", separator: str = ",") -> None:
    """Write a frame, with an apostrophe before any text that a spreadsheet would run as a formula."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        return encodable(f"'{cell}" if _FORMULA.match(cell) else cell)

    safe = frame.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(inert))
    safe = safe.rename(columns=inert)
    with atomic(path) as stream:
        safe.to_csv(stream, index=False, sep=separator, lineterminator="\n")


def file_stem(text: str) -> str:
    """Turn a user's name for something into one harmless path component."""
    return re.sub(r"[^\w-]+", "_", text)[:100] or "_"


def remove_figure(folder: Path, name: str) -> None:
    """Delete a figure's files, if there are any."""
    for kind in ("png", "pdf"):
        (folder / f"{file_stem(name)}.{kind}").unlink(missing_ok=True)


def require_not_input(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse to overwrite an input file. Inputs that are not paths, such as frames, are ignored."""
    for output, given in product(outputs, inputs):
        if not isinstance(given, str | Path):
            continue
        if output.exists() and Path(given).exists() and output.samefile(given):
            raise InputError(f"{output} is an input, and will not be overwritten. Choose another --out.")
