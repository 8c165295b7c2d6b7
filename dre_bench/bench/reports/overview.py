"""Figures that sum up all datasets. They use ranks, because errors on different datasets cannot be averaged."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dre_bench.bench.reports import statistics
from dre_bench.bench.reports.named_points import Point, against_time
from dre_bench.bench.reports.style import COLUMN, PAGE
from dre_bench.bench.reports.summary import complete_datasets
from dre_bench.bench.results.results import Results

_MOST_ROWS = 40


def trade_off(results: Results, summary: pd.DataFrame) -> tuple[Figure, str] | None:
    """Draw mean rank against time. Rows with no times are left out, and one point alone is no figure."""
    metric = results.run.metrics[0]
    ranks = complete_datasets(summary, metric.name).groupby("method")["rank"].mean().dropna().sort_values()
    seconds = results.fits.groupby("method")["seconds"].mean().dropna()
    timed = [results.rows[label] for label in ranks.index if label in seconds]
    points = [Point(row.title, seconds[row.label], ranks[row.label], is_own=row.is_own) for row in timed]
    if len(points) < 2:
        return None
    inches = (COLUMN, 2.4) if len(points) <= 8 else (PAGE, 4)
    figure = against_time(points, "Mean rank (1 is best)", inches, lower_is_better=True)
    return figure, (
        f"{metric.title} against time, {results.run.trials} trials. The line joins the rows that no faster one "
        "beats. A stack's time is throughput, and a time under 0.001 s is drawn as that."
    )


def critical_difference(results: Results, summary: pd.DataFrame) -> tuple[Figure, str] | None:
    """Draw mean ranks over the datasets, with Nemenyi's critical difference (Demšar 2006)."""
    metric = results.run.metrics[0]
    own = complete_datasets(summary, metric.name).dropna(subset="rank")
    methods = own["method"].nunique()
    datasets = own["column"].nunique()
    if not metric.better or methods < 2 or datasets < 3:
        return None
    ranks = own.groupby("method")["rank"].mean().sort_values()[:_MOST_ROWS]
    difference = statistics.critical_difference(methods, datasets)
    figure = Figure(figsize=(COLUMN, 0.6 + 0.15 * len(ranks)), layout="constrained")
    axes = figure.add_subplot()
    places = np.arange(len(ranks))
    axes.errorbar(ranks, places, xerr=difference / 2, fmt="o", color="black", markersize=3, linewidth=0.8, capsize=1.5)
    axes.axvline(ranks.iloc[0] + difference / 2, color="#777777", linestyle=":", linewidth=0.8)
    axes.set_yticks(places, [results.rows[label].title[:30] for label in ranks.index])
    axes.set(xlabel=f"Mean rank on {datasets} datasets", xlim=(0.5, methods + 0.5), ylim=(len(ranks) - 0.4, -0.6))
    return figure, (
        f"{metric.title}. Two methods differ at 5% where their bars do not overlap: each bar is one critical "
        f"difference, {difference:.1f} ranks, by Nemenyi's test. Ranks are of single trials, and a failed one is last."
    )
