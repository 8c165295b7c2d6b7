"""The command ``leaderboard``. It hands the suite ``core`` to ``bench``, which knows no particular one."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dre_bench.bench.harness.shipped import SHIPPED_SEED
from dre_bench.bench.reports.destination import checked_output
from dre_bench.bench.results.frames import official_frame, other_seeds, standing_frame, tasks_outside
from dre_bench.bench.results.loading import load
from dre_bench.bench.results.names import Choice
from dre_bench.bench.results.sources import open_source
from dre_bench.bench.run import load_suite
from dre_bench.bench.standing.leaderboard import STANDING_FORMATS, TABLE_FORMATS, present_standing, present_tasks
from dre_bench.bench.standing.scale import left_out_note
from dre_bench.bench.standing.view import View
from dre_bench.plugins.tuning import MOST_SETTINGS
from dre_bench.protocol import InputError
from dre_bench.suites import core

_log = logging.getLogger(__name__)


def leaderboard(
    runs: str | Path | Sequence[str | Path] = (),
    *,
    out: str | Path | None = None,
    tuned: bool = False,
    versus: str | None = None,
    rows: Choice = (),
    tasks: bool = False,
    verbose: bool = False,
    seed: int | None = None,
) -> pd.DataFrame:
    """Rank the rows of your runs by one score. On the suite ``core``, they join the built-in methods.

    Parameters
    ----------
    runs : path or list of paths, optional
        Folders of runs of one suite, or files that ``export`` wrote. On ``core`` at seed 0, their rows join the shipped
        ones. Otherwise the standing has only the rows that they hold, which must include ``constant`` and ``truth``.
    out : path, optional
        A file to write: a page (``.html``), a table (``.tex``, ``.md``, ``.csv``), or the figure of score against
        cost (``.pdf``, ``.png``).
    tuned : bool
        Give each method its row from ``tune=8``, where it has one. On another suite, its most tuned row.
    versus : str, optional
        A row to compare every other with.
    rows : str, list or dict, optional
        The rows to show, in order, with any new names: ``"mine=Ours,gan"`` or ``{"mine": "Ours", "gan": "gan"}``.
    tasks : bool
        Describe ``core``'s tasks instead. This takes no runs, and writes ``.tex``, ``.md`` or ``.csv``.
    verbose : bool
        Print the table, and a summary of each of your rows.
    seed : int, optional
        Which of the seeds that the runs hold to show. The default is the most recent one that they all have.

    Returns
    -------
    pandas.DataFrame
        A line for each method, best first. ``score`` is 0 for no weighting and 1 for the true ratio, and ``low`` and
        ``high`` bound its 95% interval. Then come the mean ``seconds`` of a fit, a score for each kind of task
        and, on ``core``, their means ``ratio`` and ``uses``. The rest are the ``mean_rank`` over the tasks, the
        method's ``family``, its ``predict_seconds``, the trials that ``failed`` or were declined, the tasks that were
        ``blow_ups``, the trials ``not_run``, and whether the method is ``composite``.

        ``tuned`` adds a column of that name. ``versus`` adds ``gain``, ``gain_low``, ``gain_high``, ``wins``, ``ties``
        and ``losses``. A row that lacks a result is last, and has no ``score``. If any row is from an exported file,
        ``reported`` says which. ``attrs`` holds the ``edition``, ``version`` and ``seed``.

        With ``tasks``, a line for each task: its kind, size, KL divergence, error and source.
    """
    paths = [Path(runs)] if isinstance(runs, str | Path) else list(map(Path, runs))
    suite = load_suite(core.SUITE.name)
    if tasks:
        if paths or tuned or versus or rows or seed is not None:
            raise InputError("--tasks describes core's tasks, and takes no runs, --seed, --tuned, --versus or --rows.")
        return present_tasks(suite, checked_output(out, TABLE_FORMATS, []), verbose)
    destination = checked_output(out, STANDING_FORMATS, paths)
    if not paths and seed not in (None, SHIPPED_SEED):
        raise InputError(f"The shipped scores are of seed {SHIPPED_SEED}. For seed {seed}, name a run that has it.")
    sources = [open_source(path, seed=seed) for path in paths]
    frame = standing_frame(sources, seed) if sources else official_frame(suite)
    if seed is None and (others := other_seeds(sources, frame)):
        _log.warning("This is the standing at seed %d. --seed also shows %s.", frame.seed, ", ".join(map(str, others)))
    most_settings = core.TUNING_BUDGET if frame.edition else MOST_SETTINGS
    results = load(frame, sources, budget=most_settings if tuned else 1)
    results = replace(results, notes=[*results.notes, *left_out_note(frame, tasks_outside(sources, frame))])
    return present_standing(View.of(results, rows, versus, tuned=tuned), destination, verbose)
