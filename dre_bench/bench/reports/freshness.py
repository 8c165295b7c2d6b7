"""Telling that a folder's report is up to date, without the seconds that drawing it again would take."""

from pathlib import Path

from dre_bench import __version__
from dre_bench.bench.harness.results import Results
from dre_bench.common.files import write_text
from dre_bench.plugins.identity import digest

_STAMP = ".report"  # a digest of the state, and then the terminal's tables
_LAYOUT = 7  # raised when a report of the same results would say something else


def current_text(results: Results, folder: Path) -> str | None:
    """Return the headline tables, unless the results or the report's files have changed since."""
    try:
        state, _, text = (folder / _STAMP).read_text("utf-8", "replace").partition("\n")
        return text if state == _state(results, folder) else None
    except OSError:
        return None


def mark_current(results: Results, folder: Path, text: str) -> None:
    write_text(folder / _STAMP, f"{_state(results, folder)}\n{text}")


def _state(results: Results, folder: Path) -> str:
    written = {path.name: path.lstat().st_mtime_ns for path in folder.glob("[!.]*.*") if path.name != "run.json"}
    return digest([__version__, _LAYOUT, results.run, sorted(batch.id for batch in results.store.batches), written])
