"""Figures that sum up all datasets. They use ranks, because errors on different datasets cannot be averaged."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports import statistics
from dre_bench.bench.reports.style import COLUMN, add_legend, line_styles, log_scale, panels
from dre_bench.bench.reports.summary import complete_datasets

_MOST_ROWS = 40


def trade_off(results: Results, summary: pd.DataFrame) -> tuple[Figure, str] | None:
    """Rows with no times are left out. One point alone shows nothing."""
    metric = results.run["metrics"][0]
    ranks = complete_datasets(summary, metric["name"]).groupby("method")["rank"].mean()
    seconds = results.fits.groupby("method")["seconds"].mean().dropna().clip(lower=1e-3)
    labels = [label for label in ranks.sort_values().index if label in seconds][:_MOST_ROWS]
    if len(labels) < 2:
        return None
    titles = {label: results.rows[label]["title"] for label in labels}
    figure, (axes,) = panels(1, 1, list(titles.values()))
    styles = line_styles(results.methods, results.floor)
    points = {
        title: axes.plot(seconds[label], ranks[label], **{**styles[label], "linestyle": "", "markersize": 5})[0]
        for label, title in titles.items()
    }
    log_scale(axes, "x", seconds)
    axes.invert_yaxis()
    axes.set(xlabel="Mean seconds per fit (at least 0.001)", ylabel="Mean rank (1 is best)")
    add_legend(figure, points)
    return figure, f"{metric['title']} against time, {results.run['trials']} trials. A stack's time is throughput."


def critical_difference(results: Results, summary: pd.DataFrame) -> tuple[Figure, str] | None:
    """Mean ranks over the datasets, with Nemenyi's critical difference (Demšar 2006)."""
    metric = results.run["metrics"][0]
    own = complete_datasets(summary, metric["name"])
    methods, datasets = own["method"].nunique(), own["column"].nunique()
    if not metric["better"] or methods < 2 or datasets < 3:
        return None
    ranks = own.groupby("method")["rank"].mean().sort_values()[:_MOST_ROWS]
    difference = statistics.critical_difference(methods, datasets)
    figure = Figure(figsize=(COLUMN, 0.6 + 0.15 * len(ranks)), layout="constrained")
    axes, places = figure.add_subplot(), np.arange(len(ranks))
    axes.errorbar(ranks, places, xerr=difference / 2, fmt="o", color="black", markersize=3, linewidth=0.8, capsize=1.5)
    axes.axvline(ranks.iloc[0] + difference / 2, color="#777777", linestyle=":", linewidth=0.8)
    axes.set_yticks(places, [results.rows[label]["title"][:30] for label in ranks.index])
    axes.set(xlabel=f"Mean rank on {datasets} datasets", xlim=(0.5, methods + 0.5), ylim=(len(ranks) - 0.4, -0.6))
    return figure, (
        f"{metric['title']}. Two methods differ at 5% where their bars do not overlap: each bar is one critical "
        f"difference, {difference:.1f} ranks, by Nemenyi's test. Ranks are of single trials, and a failed one is last."
    )
