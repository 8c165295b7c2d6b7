"""The standing on the suite ``core``. It joins that suite to ``bench``, which knows no particular one."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dre_bench.bench.standing.grid import Grid
from dre_bench.bench.standing.leaderboard import standing_of
from dre_bench.protocol import InputError
from dre_bench.suites import core


def leaderboard(
    runs: str | Path | Sequence[str | Path] = (), *, out: str | Path | None = None, verbose: bool = False
) -> pd.DataFrame:
    """The shipped methods, and those of these runs of the core suite, best first. ``out`` is a page, in HTML.

    A method that lacks any trial is last, with no score.
    """
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The output must end in .html: {out}")
    folders = [Path(runs)] if isinstance(runs, str | Path) else list(map(Path, runs))
    return standing_of(Grid(core.SUITE, core.TASKS, folders), out, verbose)
