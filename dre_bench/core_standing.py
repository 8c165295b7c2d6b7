"""The standing on the suite ``core``. It joins that suite to ``bench``, which knows no particular one."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dre_bench.bench.reports.choice import Choice, checked_output
from dre_bench.bench.run import load_suite
from dre_bench.bench.standing.entrants import gather
from dre_bench.bench.standing.leaderboard import STANDING_FORMATS, TABLE_FORMATS, present_standing, present_tasks
from dre_bench.bench.standing.standing import Standing
from dre_bench.bench.standing.view import View
from dre_bench.protocol import InputError
from dre_bench.suites import core


def leaderboard(
    runs: str | Path | Sequence[str | Path] = (),
    *,
    out: str | Path | None = None,
    tuned: bool = False,
    versus: str | None = None,
    rows: Choice = (),
    tasks: bool = False,
    verbose: bool = False,
) -> pd.DataFrame:
    """Place the rows of your runs among the built-in methods, on the suite ``core``.

    Parameters
    ----------
    runs : path or list of paths, optional
        Folders of runs of ``core``, all with one seed. At seed 0 their rows join the shipped ones. At another seed the
        standing has only the rows that they hold, which must include ``constant`` and ``truth``.
    out : path, optional
        A file to write: a page (``.html``), a table (``.tex``, ``.md``, ``.csv``), or the figure of score against
        cost (``.pdf``, ``.png``).
    tuned : bool
        Give each method its row from ``tune=8``, where it has one.
    versus : str, optional
        A row to compare every other with.
    rows : str, list or dict, optional
        The rows to show, in order, with any new names: ``"mine=Ours,gan"`` or ``{"mine": "Ours", "gan": "gan"}``.
    tasks : bool
        Describe the suite's tasks instead. This takes no runs, and writes ``.tex``, ``.md`` or ``.csv``.
    verbose : bool
        Print the table, and a summary of each of your rows.

    Returns
    -------
    pandas.DataFrame
        A line for each method, best first. ``score`` is 0 for no weighting and 1 for the true ratio, and ``low`` and
        ``high`` bound its 95% interval. Then come the mean ``seconds`` of a fit, a score for each kind of task, the
        trials that ``failed`` or were declined, the tasks that were ``blow_ups``, the trials ``not_run``, and whether
        the method is ``composite``. ``tuned`` adds a column of that name. ``versus`` adds ``gain``, ``gain_low``,
        ``gain_high``, ``wins``, ``ties`` and ``losses``. A row that lacks a result is last, and has no ``score``.
        ``attrs`` holds the ``edition``, ``version`` and ``seed``.

        With ``tasks``, a line for each task: its kind, size, KL divergence, error and source.
    """
    folders = [Path(runs)] if isinstance(runs, str | Path) else list(map(Path, runs))
    suite = load_suite(core.SUITE.name)
    if tasks:
        if folders or tuned or versus or rows:
            raise InputError("--tasks describes the suite's tasks, and takes no runs, --tuned, --versus or --rows.")
        return present_tasks(suite, checked_output(out, TABLE_FORMATS, []), verbose)
    path = checked_output(out, STANDING_FORMATS, folders)
    contest, entrants, processors = gather(suite, folders, core.TUNING_BUDGET if tuned else None)
    return present_standing(View.of(Standing(contest, entrants, tuned, processors), rows, versus), path, verbose)
