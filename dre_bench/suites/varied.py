"""Tasks that are far from Gaussian. They were fixed before any method was fitted to them. Some need `tables`."""

from typing import Any

from dre_bench.metrics.truth import CLIPPED_LOG_ERROR
from dre_bench.plugins.registry import built_in_names
from dre_bench.protocol import TASK_ERROR, TRUTH, Metric, Suite, Task

# Each kind's name, and its heading in a narrow table.
_KINDS = {"synthetic laws": "synth.", "discrete": "discrete", "small samples": "small", "real rows": "real"}


def _task(kind: str, label: str, about: str, dataset: str, **params: Any) -> Task:
    return Task(dataset, params, label, kind=kind, heading=_KINDS[kind], error=CLIPPED_LOG_ERROR, about=about)


TASKS = [
    _task("synthetic laws", "torus", "A band that winds around a torus in 20 columns, over the whole torus.", "torus"),
    _task("synthetic laws", "checkerboard", "The dark squares of a checkerboard, over a Gaussian.", "checkerboard"),
    _task("synthetic laws", "bump", "A narrow peak on a falling background, over a slower fall.", "bump"),
    _task("discrete", "counts", "Six overdispersed counts that rise and fall together.", "counts"),
    _task("discrete", "Markov chains", "Sequences of eight states from two Markov chains, one-hot.", "markov"),
    _task("discrete", "categories", "Six categories, one-hot, whose ratio has interactions.", "categories"),
    _task("discrete", "word counts", "Counts of 300 words in short simulated documents on six topics.", "word_counts"),
    _task("discrete", "mixed columns", "A mostly zero, a censored, a binary and a rounded column.", "mixed_columns"),
    _task("small samples", "bounded", "Beta columns over uniform ones in a cube, from 80 rows a side.", "bounded"),
    _task("small samples", "small numerator", "Four gamma columns, from 60 rows over 4,000.", "lopsided"),
    _task(
        "small samples",
        "small denominator",
        "Four gamma columns, from 4,000 rows over 60.",
        "lopsided",
        rows=4000,
        denominator_rows=60,
    ),
    _task("small samples", "few differ", "Three of 100 Laplace columns differ, in 200 rows a side.", "few_differ"),
    _task(
        "real rows",
        "diamonds",
        "New rows of ggplot2's table of diamonds, selected by size, cut, colour and depth.",
        "real_table",
        table="diamonds",
    ),
    _task(
        "real rows",
        "Texas housing",
        "Monthly house sales in Texan cities, selected by sales, season, year and inventory.",
        "real_table",
        table="txhousing",
    ),
    _task(
        "real rows",
        "marriage survey",
        "Answers to Fair's survey on marriage, selected by happiness, faith, occupation and age.",
        "real_table",
        table="fair",
    ),
]
SUITE = Suite(
    name="varied",
    title="Discrete columns, small samples, odd shapes and real tables",
    methods=[*built_in_names("method"), TRUTH],
    datasets=TASKS,
    metrics=[Metric(TASK_ERROR, "Each task's own error", CLIPPED_LOG_ERROR.score)],
    trials=5,
)
