"""Checking the file that a view is asked to write."""

from collections.abc import Sequence
from pathlib import Path

from dre_bench.protocol import InputError

_RUN_FILES = "trials.csv fits.csv failures.csv ranking.csv table.csv table.md table.tex settings.tex report.html"


def checked_output(out: str | Path | None, suffixes: Sequence[str], folders: Sequence[Path]) -> Path | None:
    """Refuse a file of another format, or one that belongs to a run in these folders."""
    if out is None:
        return None
    path = Path(out)
    if path.suffix.lower() not in suffixes:
        *others, last = suffixes
        endings = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"The output must end in {endings}: {out}")
    own_files = {(folder / name).resolve() for folder in folders for name in _RUN_FILES.split()}
    if path.resolve() in own_files:
        raise InputError(f"{out} is one of the run's own files, and will not be overwritten. Choose another --out.")
    return path
