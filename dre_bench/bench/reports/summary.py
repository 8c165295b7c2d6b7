"""From one row per trial to one row per method, dataset and metric."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports import statistics
from dre_bench.bench.reports.statistics import Center
from dre_bench.protocol import STATUSES, Array


def summarize(
    results: Results, labels: Sequence[str] = (), metrics: Sequence[Mapping[str, Any]] = (), rival: str | None = None
) -> pd.DataFrame:
    """Summarize each row's trials. Averages are over those that ended ``ok``, and the others are counted.

    Bold marks and ranks are among ``labels``, by default all, apart from the true ratio. The floor and the ``rival``
    need not be among them.
    """
    labels = list(labels or results.methods)
    everyone = list(dict.fromkeys([*labels, *filter(None, (results.floor, rival))]))
    rivals = [place for place, label in enumerate(labels) if label not in results.truths]
    center, frames = results.run["summary"], []
    for metric, column, scores, statuses in _tabulated(results, everyone, metrics or results.run["metrics"]):
        signed = statistics.tied(scores, scores[everyone.index(results.floor)] if results.floor else 0)
        signed *= -1 if metric["better"] == "higher" else 1
        with statistics.quiet():
            facts = _describe(scores, statuses, center)
            unit = _unit(facts[center][everyone.index(results.floor)]) if results.floor else np.nan
            facts["relative"] = facts[center] / unit
            facts["relative_median"] = facts["median"] / unit
            frame = pd.DataFrame({"method": everyone, "column": column, "metric": metric["name"], **facts})
            if metric["better"] and results.floor:
                frame["beats_constant"] = _beats(signed, everyone.index(results.floor), center)
            if metric["better"] and rival:
                frame["versus"] = statistics.versus(signed, everyone.index(rival), center)
            frame = frame[: len(labels)].copy()
            if metric["better"] and frame["ok"].iloc[rivals].any():
                for name, values in _compare(scores[rivals], signed[rivals], statuses[rivals], center).items():
                    frame.loc[rivals, name] = values
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _unit(floor: float) -> float:
    """Return what relative scores are divided by, or NaN if the floor's score gives no scale.

    It is never negative, since that would reverse the order of the rows.
    """
    return abs(floor) if 0 < abs(floor) < np.inf else np.nan


def _tabulated(
    results: Results, labels: list[str], metrics: Sequence[Mapping[str, Any]]
) -> Iterator[tuple[Mapping[str, Any], int, Array, np.ndarray]]:
    """Yield scores and statuses as (methods, trials), for each metric and dataset."""
    wanted = results.scores[results.scores["method"].isin(labels)]
    groups = dict(iter(wanted.groupby(["metric", "column"])))
    for metric in metrics:
        for column in range(len(results.run["datasets"])):
            group = groups.get((metric["name"], column), wanted[:0])
            scores = np.full((len(labels), results.run["trials"]), np.nan)
            statuses = np.full(scores.shape, "", object)
            place = pd.Index(labels).get_indexer(pd.Index(group["method"])), group["trial"].to_numpy()
            scores[place], statuses[place] = group["value"], group["status"]
            yield metric, column, scores, statuses


def _describe(scores: Array, statuses: np.ndarray, center: Center) -> dict[str, Any]:
    facts: dict[str, Any] = {status: (statuses == status).sum(1) for status in STATUSES}
    facts |= {"mean": np.nanmean(scores, 1), "sd": np.nanstd(scores, 1, ddof=1), "median": np.nanmedian(scores, 1)}
    facts["lower_quartile"], facts["upper_quartile"] = np.nanquantile(scores, [0.25, 0.75], axis=1)
    facts["low"], facts["high"] = np.transpose([statistics.interval(row, center) for row in scores])
    facts |= {"gap_low": np.nan, "gap_high": np.nan, "best": False, "beats_constant": None, "rank": np.nan}
    return {**facts, "decided_by_few": list(map(statistics.is_decided_by_few, scores))}


def _beats(signed: Array, floor: int, center: Center) -> list[bool | None]:
    """Say which rows beat the floor: None for itself, and for one that looks better in too few trials for a test."""
    values, verdicts = statistics.shown(signed, center), statistics.versus(signed, floor, center)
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
    return {"gap_low": low, "gap_high": high, "best": statistics.bold(signed, center), "rank": ranks}


def complete_datasets(summary: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return a metric's summary on the datasets that every row has run, where ranks are among the same rivals."""
    own = summary[summary["metric"] == metric]
    has_run = own[list(STATUSES)].sum(axis=1) > 0
    started = has_run.groupby(own["method"]).transform("any")
    return own[started & (has_run | ~started).groupby(own["column"]).transform("all")]
