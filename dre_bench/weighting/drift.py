"""``drift``: test whether two samples differ, and in which columns."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy import stats
from tabulate import tabulate

from dre_bench.common.cross_fitting import CrossFit, cross_fit, cross_fit_all, every_fold
from dre_bench.common.fitting import log_ratios_of
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import improvement, subsample_with
from dre_bench.common.progress import fitting_with
from dre_bench.common.sampling import Sampling
from dre_bench.methods.blend.candidates import CANDIDATES, affordable, affordable_rows
from dre_bench.plugins.components import Component
from dre_bench.protocol import Array, Fitted, InputError, Sides
from dre_bench.reading.limits import within_memory
from dre_bench.weighting import fitting
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions, with_reading_options
from dre_bench.weighting.tamed import Tamed
from dre_bench.weighting.two_sample import bonferroni, column_p_values, placements, rank_test

# Only a few methods, since each one makes Bonferroni's correction stricter.
_SCORERS = {name: CANDIDATES[name] for name in ("logistic", "quadratic logistic", "gaussian", "boosting")}
_HALVES = 2
_LEAST_GROUPS = 6
_SHUFFLED_ROWS = 2000
_MOST_SINGLES = 60  # the columns that are shuffled one by one
_BLOCK = 20  # with more columns, this many are first shuffled together
_LEVEL = 0.05
_MOST_SHOWN = 10  # columns
_LEAST_SHOWN = 1e-16  # a p-value


@dataclass(frozen=True)
class Drift:
    """The result of ``drift``. Print it for a report.

    Attributes
    ----------
    p_value : float
        For the null hypothesis that both samples come from one distribution. It errs on the high side.
    columns : DataFrame
        A row for each column: first those that differ, the most responsible first. ``importance`` is twice the fall in
        held-out AUC when the column is shuffled. ``distance`` is its Kolmogorov-Smirnov distance, or for categories the
        total variation distance. ``p_value`` tests that column alone, corrected for the number of columns.
    auc : float
        The best method's held-out area under the ROC curve, averaged over the two halves. It is 0.5 if the samples
        cannot be told apart, and 1 if they always can.
    readings : dict
        For each column, how it was read.
    notes : tuple of str
        What was done to the data, such as a column that was set aside.
    warnings : list of str
        Possible faults in the data, such as outliers.
    differing : tuple of str
        The columns that the report lists: those whose own test is significant at 5%, and then those whose importance
        is. It is empty unless the samples differ.
    """

    p_value: float
    columns: pd.DataFrame
    auc: float
    readings: dict[str, str]
    notes: tuple[str, ...]
    warnings: list[str]
    differing: tuple[str, ...] | None = None  # an older pickle lacks it

    def __str__(self) -> str:
        if self.p_value <= _LEVEL:
            sign = "= " if self.p_value >= _LEAST_SHOWN else ""
            verdict = f"The samples differ: p {sign}{_shown(self.p_value)}. Held-out AUC {self.auc:.3f}."
            parts = [verdict, self._listing()]
        else:
            parts = [f"No evidence that the samples differ: p = {self.p_value:.2g}."]
        parts += [f"Warning: {warning}" for warning in self.warnings]
        parts.append(balance_text.readings(self.readings))
        return "\n\n".join(parts)

    def _listing(self) -> str:
        listed = self.columns if self.differing is None else self.columns.loc[list(self.differing)]
        if listed.empty:
            return "No single column accounts for the difference."
        rows = [
            (name, f"{importance:.3f}", f"{distance:.3f}", _shown(p_value))
            for name, importance, distance, p_value in listed[:_MOST_SHOWN].itertuples()
        ]
        table = tabulate(rows, ["column", "importance", "distance", "p, on its own"], disable_numparse=True)
        if len(listed) > _MOST_SHOWN:
            return f"{table}\nand {len(listed) - _MOST_SHOWN:,} more"
        return table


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
    the two samples' scores. They take at most 20,000 rows of each sample, and fewer of a very wide table. Each column
    is also tested alone, on all rows: its location, its spread, its tails and its rare values. A rank test on held-out
    scores is valid however poor the method, and Bonferroni's correction combines the tests however they depend on each
    other.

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
        ``p_value`` is small if the samples differ, and ``differing`` then names the columns responsible. ``columns``
        has every column's figures, and ``auc`` says how well the samples can be told apart. There are also
        ``readings``, ``notes`` and ``warnings``.
    """
    reader = Reader(**reading)
    component = None if method is None else fitting.method_for(method, reader.is_weighted)
    threads = fitting.threads_for(jobs)
    rng = np.random.default_rng(fitting.checked_seed(seed))
    pair = reader.read(numerator, denominator)
    feature_count = pair.samples.numerator.shape[1]
    fitted = pair.sampled(affordable_rows(feature_count), rng)
    if fitted.sampling.units(fitted.samples) < _LEAST_GROUPS:
        raise InputError(f"drift needs at least {_LEAST_GROUPS} groups in each sample.")
    folds = Folds(fitted.samples, _HALVES, rng, fitted.sampling)

    with fitting.blamed_on(component.name if component else "The fit"):
        with fitting_with(threads, verbose):
            fits = _cross_fits(component, folds, seed)
        halves = [_test_half(fits, folds, half, pair.encoding.spans, rng) for half in range(_HALVES)]
    # Each half trained the other's model, so their errors may go together. Their mean error allows for that.
    importances = _Importances(*np.mean([half.importances for half in halves], axis=0))
    columns, differing = _ranked_columns(pair, importances)
    by_methods = bonferroni([half.p_value for half in halves])
    by_columns = columns["p_value"].min()
    p_value = bonferroni([by_methods, by_columns])

    warnings = list(pair.remarks.warnings)
    if component:
        warnings += fitting.group_warnings(component, pair.sampling)
    return Drift(
        p_value=p_value,
        columns=columns,
        auc=float(np.mean([half.auc for half in halves])),
        readings=pair.remarks.readings,
        notes=tuple(pair.remarks.notes),
        warnings=warnings,
        differing=differing if p_value <= _LEVEL else (),
    )


class _Importances(NamedTuple):
    """For each column, twice the fall in held-out AUC when it is shuffled across both samples."""

    values: Array
    errors: Array  # their standard errors


class _Half(NamedTuple):
    """What the held-out scores of one half of the rows show."""

    p_value: float  # corrected for the number of methods
    auc: float  # of the best method
    importances: _Importances  # to that method


def _cross_fits(method: Component | None, folds: Folds, seed: int) -> list[CrossFit]:
    """Fit the user's method, or else each of the usual ones, to each half."""
    seeds = fitting.fold_seeds(seed, folds)
    if method is not None:
        return [cross_fit(method.build, every_fold(folds), seeds)]
    scorers = {name: Tamed(partial(copy, scorer)) for name, scorer in affordable(_SCORERS, folds.samples).items()}
    return list(cross_fit_all(scorers, folds, seeds).values())


def _test_half(fits: list[CrossFit], folds: Folds, half: int, spans: list[slice], rng: np.random.Generator) -> _Half:
    _, sampling = folds.sampling_of(half)
    tests = [rank_test(fit.held_out[half], sampling) for fit in fits]
    best = int(np.argmax([test.auc for test in tests]))
    rows, sampling = subsample_with(folds.inside(half), sampling, _SHUFFLED_ROWS, rng)
    return _Half(
        p_value=bonferroni([test.p_value for test in tests]),
        auc=tests[best].auc,
        importances=_importances(fits[best].models[half], rows, sampling, spans, rng),
    )


def _importances(
    model: Fitted, rows: Sides, sampling: Sampling, spans: list[slice], rng: np.random.Generator
) -> _Importances:
    pooled = np.concatenate(rows)
    order = rng.permutation(len(pooled))

    def placements_without(columns: Sequence[int]) -> Sides:
        shuffled = pooled.copy()
        for column in columns:
            shuffled[:, spans[column]] = pooled[order, spans[column]]
        sides = Sides(*np.split(shuffled, [len(rows.numerator)]))
        return placements(log_ratios_of(model, sides), sampling)

    whole = placements_without([])

    def importance_of(columns: Sequence[int]) -> tuple[float, float]:
        fall, error = improvement(whole, placements_without(columns), sampling)
        # That is the error of the two sides' mean. DeLong's adds their variances, and so is twice as large.
        return 2 * fall, 4 * error

    # With many columns, shuffle whole blocks first, and try single columns only in the most important blocks.
    every_column = range(len(spans))
    blocks = [every_column[start : start + _BLOCK] for start in every_column[::_BLOCK]]
    if len(spans) > _MOST_SINGLES:
        blocks.sort(key=importance_of, reverse=True)
        blocks = blocks[: _MOST_SINGLES // _BLOCK]
    found = _Importances(values=np.zeros(len(spans)), errors=np.zeros(len(spans)))
    for column in chain.from_iterable(blocks):
        found.values[column], found.errors[column] = importance_of([column])
    return found


def _ranked_columns(pair: Pair, importances: _Importances) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the columns' figures in order, and the names of the columns that differ.

    First come those that differ on their own, then those whose importance is significant, and then the rest. Each set
    is sorted by importance plus the distance beyond chance, since a classifier may do without a column that differs.
    """
    names = pd.Index(pair.names, name="column")
    balance = diagnostics.balance(pair, np.ones(len(pair.samples.denominator)))
    distances = balance.distances("before").reindex(names).fillna(0)
    beyond_chance = balance.distances("before", diagnostics.chance_error(pair)).reindex(names).fillna(0)
    p_values = np.array(column_p_values(pair.samples, pair.sampling, pair.encoding.spans, pair.population))
    columns = pd.DataFrame({"importance": importances.values, "distance": distances, "p_value": p_values}, index=names)

    differs_alone = p_values <= _LEVEL
    dof = pair.sampling.units(pair.samples) - 1
    is_important = importances.values > stats.t.isf(_LEVEL / len(names), dof) * importances.errors
    differs = differs_alone | is_important
    sizes = importances.values + beyond_chance.to_numpy()
    order = np.lexsort((-sizes, ~differs, ~differs_alone))  # by the last key first
    columns = columns.iloc[order]
    return columns, tuple(columns.index[: differs.sum()])
