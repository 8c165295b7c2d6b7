"""``drift``: test whether two samples differ, and in which columns."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import stats
from tabulate import tabulate

from dre_bench.common.cross_fitting import cross_fit, cross_fit_all, every_fold
from dre_bench.common.fitting import log_ratios_of
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import subsample_with
from dre_bench.common.progress import fitting_with
from dre_bench.common.sampling import Sampling, effective_size, group_totals
from dre_bench.methods.blend.candidates import CANDIDATES, affordable, affordable_rows
from dre_bench.protocol import Array, Fitted, InputError, Sides
from dre_bench.reading.limits import within_memory
from dre_bench.weighting import fitting
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions, with_reading_options
from dre_bench.weighting.tamed import Tamed

# Only a few methods, since each one makes Bonferroni's correction stricter.
_SCORERS = {name: CANDIDATES[name] for name in ("logistic", "quadratic logistic", "gaussian", "boosting")}
_HALVES = 2
_LEAST_GROUPS = 6
_SHUFFLED_ROWS = 2000
_MOST_SINGLES, _BLOCK = 60, 20
_SHOWN, _LEAST_SHOWN = 10, 1e-16


@dataclass(frozen=True)
class Drift:
    """The result of ``drift``. Print it for a report.

    Attributes
    ----------
    p_value : float
        For the null hypothesis that both samples come from one distribution. It errs on the high side.
    columns : DataFrame
        A row for each column, the most responsible first. ``importance`` is twice the fall in held-out AUC when the
        column is shuffled. ``distance`` is its Kolmogorov-Smirnov distance, or for categories the total variation
        distance. ``p_value`` tests that column alone, corrected for the number of columns.
    auc : float
        The best method's held-out area under the ROC curve, averaged over the two halves. It is 0.5 if the samples
        cannot be told apart, and 1 if they always can.
    readings : dict
        For each column, how it was read.
    notes : tuple of str
        What was done to the data, such as a column that was set aside.
    warnings : list of str
        Possible faults in the data, such as outliers.
    """

    p_value: float
    columns: pd.DataFrame
    auc: float
    readings: dict[str, str]
    notes: tuple[str, ...]
    warnings: list[str]

    def __str__(self) -> str:
        parts = [f"No evidence that the samples differ: p = {self.p_value:.2g}."]
        if self.p_value <= 0.05:
            rows = [(name, f"{x:.3f}", f"{y:.3f}", _shown(p)) for name, x, y, p in self.columns[:_SHOWN].itertuples()]
            sign = "= " * (self.p_value >= _LEAST_SHOWN)
            parts = [f"The samples differ: p {sign}{_shown(self.p_value)}. Held-out AUC {self.auc:.3f}."]
            parts.append(tabulate(rows, ["column", "importance", "distance", "p, on its own"], disable_numparse=True))
        return "\n\n".join([*parts, *(f"Warning: {x}" for x in self.warnings), balance_text.readings(self.readings)])


def _shown(p_value: float) -> str:
    return f"{p_value:.2g}" if p_value >= _LEAST_SHOWN else f"< {_LEAST_SHOWN:g}"


@with_reading_options(Reader)
@within_memory()
def drift(
    numerator: Any,
    denominator: Any,
    *,
    method: Any = None,
    seed: int = 0,
    jobs: int | None = None,
    verbose: bool = False,
    **reading: Unpack[ReaderOptions],
) -> Drift:
    """Test whether two samples come from different distributions, and find the columns that differ.

    Methods are fitted to one half of the rows and score the other half, and then the halves swap. A rank test compares
    the two samples' scores. Each column is also tested alone. A rank test on held-out scores is valid however poor the
    method, and Bonferroni's correction combines the tests however they depend on each other. At most 20,000 rows of
    each sample are used, and fewer of a very wide table.

    Parameters
    ----------
    numerator, denominator : str, Path, DataFrame or array
        The two samples, such as this month's rows and last month's. They are read as in ``weights``.
    method : str, result of ``use``, or object, optional
        Score the rows with this method alone. By default linear and quadratic ``logistic``, ``gaussian`` and
        ``boosting`` are used.
    seed : int, default=0
        The seed of the split and the fits.
    jobs : int, optional
        How many fits may run at once. By default one for each core, up to 4.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Drift
        ``p_value`` is small if the samples differ. ``columns`` ranks the columns, the most responsible first, and
        ``auc`` says how well the samples can be told apart. There are also ``readings``, ``notes`` and ``warnings``.
    """
    reader = Reader(**reading)
    component = None if method is None else fitting.method_for(method, reader.is_weighted)
    threads = fitting.threads_for(jobs)
    rng = np.random.default_rng(fitting.checked_seed(seed))
    pair = reader.read(numerator, denominator)
    pair = pair.sampled(affordable_rows(pair.samples.numerator.shape[1]), rng)
    if pair.sampling.units(pair.samples) < _LEAST_GROUPS:
        raise InputError(f"drift needs at least {_LEAST_GROUPS} groups in each sample.")
    folds = Folds(pair.samples, _HALVES, rng, pair.sampling)
    seeds = fitting.fold_seeds(seed, folds)

    with fitting.blamed_on(component.name if component else "The fit"):
        with fitting_with(threads, verbose):
            if component is None:
                scorers = {name: Tamed(partial(copy, x)) for name, x in affordable(_SCORERS, pair.samples).items()}
                fits = list(cross_fit_all(scorers, folds, seeds).values())
            else:
                fits = [cross_fit(component.build, every_fold(folds), seeds)]
        p_values, areas, importances = [], [], []
        for half in range(_HALVES):
            sampling = folds.sampling_of(half)[1]
            tests = [rank_test(fit.held_out[half], sampling) for fit in fits]
            best = int(np.argmax([area for _, area in tests]))
            p_values += [p_value for p_value, _ in tests]
            areas.append(tests[best][1])
            held_out = subsample_with(folds.inside(half), sampling, _SHUFFLED_ROWS, rng)
            importances.append(_importances(fits[best].models[half], *held_out, pair.encoding.spans, rng))
    remarks = pair.remarks
    found = _ranked_columns(pair, np.mean(importances, 0))
    p_value = _bonferroni([_bonferroni(p_values), found["p_value"].min()])
    warnings = remarks.warnings + (fitting.group_warnings(component, pair.sampling) if component else [])
    return Drift(p_value, found, float(np.mean(areas)), remarks.readings, tuple(remarks.notes), warnings)


def _bonferroni(p_values: list[float]) -> float:
    return min(1.0, len(p_values) * float(min(p_values)))


def _column_p_value(pair: Pair, span: slice) -> float:
    """Test one column for a difference in location or in spread. Nothing is fitted, so all rows are used.

    The test of spread ranks the rows by how far their rank is from the middle.
    """
    scores = [Sides(*(side[:, index] for side in pair.samples)) for index in range(span.start, span.stop)]
    if len(np.unique(np.concatenate(scores[0]))) > 2:
        scores.append(Sides(*(np.abs(side - 0.5) for side in _ranks(scores[0], pair.sampling))))
    return _bonferroni([rank_test(x, pair.sampling, both_ways=True, population=pair.population)[0] for x in scores])


def rank_test(scores: Sides, sampling: Sampling, both_ways: bool = False, population: float = 1) -> tuple[float, float]:
    """Run a rank-sum test that allows for weights and groups. Return its p-value and the area under the ROC curve.

    The alternative is that the numerator's scores are higher or, with ``both_ways``, that either sample's are. Each
    numerator row stands for ``population`` units, which divides its sampling variance.
    """
    shares, ranks = sampling.shares(scores), _ranks(scores, sampling)
    residuals = [share * (side - 0.5) for share, side in zip(shares, ranks, strict=True)]
    difference = residuals[0].sum() - residuals[1].sum()
    # The unpooled variance holds under any weights, but may be far too small with few rows or many ties.
    unpooled = np.square(group_totals([residuals[0] / np.sqrt(population), -residuals[1]], sampling.groups)).sum()
    middle = np.concatenate(ranks).mean()
    spread = np.square(group_totals([ranks[0] - middle, middle - ranks[1]], sampling.groups)).sum()
    pooled = spread / (sum(map(len, ranks)) - 1) * (shares[0] @ shares[0] / population + shares[1] @ shares[1])
    if pooled < 1e-20:
        return 1.0, 0.5
    dof = max(min(sampling.units(scores), *map(effective_size, shares)) - 1, 1)
    z = difference / np.sqrt(max(unpooled, pooled))
    return float(2 * stats.t.sf(abs(z), dof) if both_ways else stats.t.sf(z, dof)), float(0.5 + difference)


def _ranks(scores: Sides, sampling: Sampling) -> list[Array]:
    """Return mid-ranks from 0 to 1, within an equal mixture of the two weighted samples."""
    joined = np.concatenate(scores)
    if np.isnan(joined).any():
        raise ValueError("Its ratio is NaN on some rows.")
    positions = np.unique(joined, return_inverse=True)[1]
    masses = np.bincount(positions, np.concatenate(sampling.shares(scores)) / 2)
    return np.split((masses.cumsum() - masses / 2)[positions], [len(scores.numerator)])


def _importances(model: Fitted, rows: Sides, sampling: Sampling, spans: list[slice], rng: np.random.Generator) -> Array:
    """Return each column's importance: twice the fall in held-out AUC when it is shuffled across both samples."""
    pooled = np.concatenate(rows)
    order = rng.permutation(len(pooled))

    def area(first: int, last: int) -> float:
        shuffled, span = pooled.copy(), slice(spans[first].start, spans[last].stop) if first <= last else slice(0)
        shuffled[:, span] = pooled[order, span]
        return rank_test(log_ratios_of(model, Sides(*np.split(shuffled, [len(rows.numerator)]))), sampling)[1]

    # With many columns, shuffle whole blocks first, and try single columns only in the most important blocks.
    blocks = [range(start, min(start + _BLOCK, len(spans))) for start in range(0, len(spans), _BLOCK)]
    if len(spans) > _MOST_SINGLES:
        blocks = sorted(blocks, key=lambda block: area(block[0], block[-1]))[: _MOST_SINGLES // _BLOCK]
    whole, falls = area(1, 0), np.zeros(len(spans))
    for index in (index for block in blocks for index in block):
        falls[index] = 2 * (whole - area(index, index))
    return falls


def _ranked_columns(pair: Pair, importances: Array) -> pd.DataFrame:
    """Sort the columns by importance plus distance, after subtracting the distance expected by chance.

    Importance alone would miss a column that differs, if the classifier can do without it.
    """
    balance = diagnostics.balance(pair, np.ones(len(pair.samples.denominator)))
    found = pd.DataFrame({"importance": importances}, pd.Index(pair.names, name="column"))
    found["distance"] = balance.distances("before").reindex(found.index).fillna(0)
    excess = balance.distances("before", diagnostics.chance_error(pair)).reindex(found.index).fillna(0)
    order = np.argsort(-(importances + excess.to_numpy()), kind="stable")
    found["p_value"] = [min(1.0, len(found) * _column_p_value(pair, span)) for span in pair.encoding.spans]
    return found.iloc[order]
