"""From one row per trial to one row per method, dataset and metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.bench.harness.description import RunMetric
from dre_bench.bench.reports import statistics
from dre_bench.bench.reports.statistics import Center
from dre_bench.bench.results.results import Results
from dre_bench.protocol import STATUSES, Array


def summarize(results: Results, metrics: Sequence[RunMetric] = ()) -> pd.DataFrame:
    """Summarize each shown row's trials. Averages are over those that ended ``ok``, and the others are counted.

    Bold marks and ranks are among those rows, apart from the true ratio. The floor need not be among them.
    """
    run = results.run
    labels = list(results.rows)
    everyone = list(dict.fromkeys([*labels, *filter(None, [results.floor])]))
    floor = everyone.index(results.floor) if results.floor else None
    rivals = [place for place, label in enumerate(labels) if label not in results.truths]
    frames = []
    for metric in metrics or run.metrics:
        outcomes = [results.found[label].outcomes(metric) for label in everyone]
        for column, task in enumerate(run.tasks):
            scores = np.stack([own.values[column] for own in outcomes])
            statuses = np.stack([own.statuses[column] for own in outcomes])
            with statistics.quiet():
                facts = _on_one_task(scores, statuses, run.metric_on(task, metric), run.summary, floor, rivals)
            frame = pd.DataFrame({"method": everyone, "column": column, "metric": metric.name, **facts})
            frames.append(frame[: len(labels)])
    return pd.concat(frames, ignore_index=True)


def _on_one_task(
    scores: Array, statuses: np.ndarray, metric: RunMetric, center: Center, floor: int | None, rivals: list[int]
) -> dict[str, Any]:
    """Return the summary's columns for scores of shape (rows, trials). ``floor`` and ``rivals`` are positions."""
    facts = _describe(scores, statuses, center)
    unit = np.nan if floor is None else _unit(facts[center][floor])
    facts["relative"] = facts[center] / unit
    facts["relative_median"] = facts["median"] / unit
    if metric.better is None:
        return facts
    signed = statistics.tied(scores, 0 if floor is None else scores[floor])
    if metric.better == "higher":
        signed = -signed
    if floor is not None:
        facts["beats_constant"] = _beats(signed, floor, center)
    if facts["ok"][rivals].any():
        for name, values in _compare(scores[rivals], signed[rivals], statuses[rivals], center).items():
            facts[name] = np.full(len(scores), facts[name])
            facts[name][rivals] = values
    return facts


def _unit(floor: float) -> float:
    """Return what relative scores are divided by, or NaN if the floor's score gives no scale.

    It is never negative, since that would reverse the order of the rows.
    """
    return abs(floor) if 0 < abs(floor) < np.inf else np.nan


def _describe(scores: Array, statuses: np.ndarray, center: Center) -> dict[str, Any]:
    facts: dict[str, Any] = {status: (statuses == status).sum(1) for status in STATUSES}
    facts |= {"mean": np.nanmean(scores, 1), "sd": np.nanstd(scores, 1, ddof=1), "median": np.nanmedian(scores, 1)}
    facts["lower_quartile"], facts["upper_quartile"] = np.nanquantile(scores, [0.25, 0.75], axis=1)
    facts["low"], facts["high"] = np.transpose([statistics.interval(row, center) for row in scores])
    facts |= {"gap_low": np.nan, "gap_high": np.nan, "best": False, "beats_constant": None, "rank": np.nan}
    return {**facts, "decided_by_few": list(map(statistics.is_decided_by_few, scores))}


def _beats(signed: Array, floor: int, center: Center) -> list[bool | None]:
    """Say which rows beat the floor: None for itself, and for one that looks better in too few trials for a test."""
    values = statistics.shown(signed, center)
    verdicts = statistics.versus(signed, floor, center)
    paired = (~np.isnan(signed) & ~np.isnan(signed[floor])).sum(1)
    open_question = (paired < statistics.LEAST_TRIALS) & ((values < values[floor]) | np.isnan(values[floor]))
    return [None if row == floor or open_question[row] else bool(verdicts[row] > 0) for row in range(len(signed))]


def _compare(scores: Array, signed: Array, statuses: np.ndarray, center: Center) -> dict[str, Any]:
    best = scores[np.lexsort([statistics.shown(signed, center)])[0]]
    low, high = np.transpose([statistics.interval(row - best, center) for row in scores])
    present = (statuses != "").any(1)
    finished = (statuses[present] != "").all(0)
    ranks = np.full(len(scores), np.nan)
    ranks[present] = statistics.ranks(signed[present][:, finished]).mean(1)
    is_best = statistics.bold(signed, center) & (len(scores) > 1)  # a lone row is the best of nothing
    return {"gap_low": low, "gap_high": high, "best": is_best, "rank": ranks}


def complete_datasets(summary: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return a metric's summary on the datasets that every row has run, where ranks are among the same rivals."""
    own = summary[summary["metric"] == metric]
    has_run = own[list(STATUSES)].sum(axis=1) > 0
    started = has_run.groupby(own["method"]).transform("any")
    is_complete = (has_run | ~started).groupby(own["column"]).transform("all")
    return own[started & is_complete]
