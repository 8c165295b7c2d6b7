"""``weights``: importance weights that make one sample resemble another."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dre_bench.common.progress import fitting_with
from dre_bench.common.sampling import effective_size
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, InputError
from dre_bench.reading.limits import within_memory
from dre_bench.reading.loading import Spelling
from dre_bench.weighting import fitting
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.balance.alarms import alarms, cost_of_cap
from dre_bench.weighting.encoding.columns import MISSING, Number
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions, with_reading_options
from dre_bench.weighting.encoding.roles import Names
from dre_bench.weighting.outcomes import estimate_outcomes
from dre_bench.weighting.outputs import require_writable, weights_table, write_all
from dre_bench.weighting.saved_model import dump_model
from dre_bench.weighting.table_model import TableModel

_DEFAULT = BuiltIn("balanced")
_FOLDS = 5
_UNWEIGHTED = "Nothing was weighted: every row has the same ratio, so any difference between the samples remains."


@dataclass(frozen=True)
class Weights:
    """The result of ``weights``. Print it for a report.

    Attributes
    ----------
    table : DataFrame
        One row for each denominator row, in order: ``row`` (from 1), any id columns, and ``weight``. With
        ``denominator_weight`` there is also ``ratio``, and ``weight`` is the sampling weight times the ratio. A row
        that was left out has a weight of NaN.
    effective_sample_size : float
        Kish's effective sample size of the weights: (Σw)² / Σw².
    largest_share : float
        The largest weight divided by the sum of the weights.
    warnings : list of str
        Reasons to distrust the weights or the data, such as poor overlap.
    balance : DataFrame
        For each feature, the standardised mean difference (numerator minus denominator) ``before`` and ``after``
        weighting.
    details : list of dict
        The settings that the method chose for itself: one entry for each fold, or one in all if it was fitted to all
        rows.
    model : TableModel
        The fitted ratio. Call ``model.ratio(rows)`` on new rows, or pass it to ``apply``.
    distributions : DataFrame
        For each numeric column, the Kolmogorov-Smirnov distance (``ks_before``, ``ks_after``) and the denominator's
        variance over the numerator's (``variance_ratio_before``, ``variance_ratio_after``).
    shares : DataFrame
        Indexed by column and value: the value's share of the ``numerator``, and of the denominator ``before`` and
        ``after`` weighting. It covers categories, missing values and numbers that occur often.
    readings : dict
        For each column, how it was read, such as "number, 12 missing" or "id".
    notes : tuple of str
        What was done to the data, such as a column that was set aside.
    cap_cost : str
        A sentence on how ``clip`` changed the effective sample size and the balance. Empty without ``clip``.
    outcomes : DataFrame
        For each outcome, its ``unweighted`` mean, its weighted mean (``estimate``), and a 95% interval from ``low`` to
        ``high``.
    """

    table: pd.DataFrame
    effective_sample_size: float
    largest_share: float
    warnings: list[str]
    balance: pd.DataFrame
    details: list[Mapping[str, Any]]
    model: TableModel = field(repr=False)
    distributions: pd.DataFrame
    shares: pd.DataFrame
    readings: Mapping[str, str]
    notes: tuple[str, ...]
    cap_cost: str
    outcomes: pd.DataFrame | None = None

    @property
    def summary(self) -> list[str]:
        """The main figures, as lines of text."""
        weights = self.table["weight"].dropna()
        return [
            *(note for note in self.notes if note == _UNWEIGHTED),
            *balance_text.choices(self.details),
            f"Weighted {len(weights):,} rows. Mean weight {weights.mean():.3g}, largest {weights.max():.3g} "
            f"({self.largest_share:.1%} of the total).",
            f"Effective sample size: {self.effective_sample_size:,.0f}",
            *filter(None, [self.cap_cost]),
            *balance_text.outcomes(self.outcomes),
        ]

    def __str__(self) -> str:
        tables = balance_text.as_text(self.balance, self.distributions, self.shares)
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n\n".join(
            filter(None, [balance_text.readings(self.readings), "\n".join(self.summary), tables, *warnings])
        )


@with_reading_options(Reader)
@within_memory()
def weights(
    numerator: Any,
    denominator: Any,
    *,
    method: Any = _DEFAULT,
    outcomes: Names = (),
    folds: int | None = None,
    clip: float | None = None,
    calibrate: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    save: str | Path | None = None,
    jobs: int | None = None,
    verbose: bool = False,
    **reading: Unpack[ReaderOptions],
) -> Weights:
    """Weight the rows of one sample so that it resembles another.

    A row's weight is the estimated density ratio, numerator over denominator, at that row. The weights are not
    rescaled, and their mean should be near 1. Bad input, or a method that fails, raises ``InputError``.

    Parameters
    ----------
    numerator : str, Path, DataFrame or array
        The sample to be matched (the target). A file may be CSV, TSV, xlsx, Parquet or .npy. Columns may hold numbers,
        text, dates and missing values, and are matched between the samples by name.
    denominator : str, Path, DataFrame or array
        The sample to be weighted (the source).
    method : str, result of ``use``, or object, default="balanced"
        The estimator, such as "auto" or "logistic:degree=2". The default fits ``auto``, and then adjusts its weights
        toward the numerator's means.
    outcomes : str or sequence of str, optional
        Columns of the denominator whose weighted means are wanted, each with a 95% interval. An outcome holds numbers
        or two labels, and is not used as a feature.
    folds : int, optional
        The number of folds for cross-fitting, 5 by default. Each row is scored by a model that was not trained on it.
        This has no effect on methods that are fitted to all rows, such as ``balanced`` and ``entropy``.
    clip : float, optional
        Lower any larger ratio to this value.
    calibrate : bool, default=False
        Adjust the weights until every feature's weighted mean equals the numerator's. It is an error if no weights can
        do so.
    seed : int, default=0
        The seed of the folds and the fits.
    out : str or Path, optional
        Write the table of weights to this .csv, .tsv or .parquet file. For ``w.csv``, the diagnostics go to
        ``w.balance.html`` and ``w.balance.png``.
    save : str or Path, optional
        Write the fitted model to this file, for ``apply``.
    jobs : int, optional
        How many fits may run at once. By default one for each core, up to 4.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Weights
        ``table["weight"]`` has a weight for each denominator row. Read ``warnings`` before you use them.
        ``effective_sample_size``, ``balance``, ``distributions`` and ``shares`` show how well they work, ``outcomes``
        has the weighted means, and ``model`` weights new rows. Print the result for a report, or call ``help`` on it
        for all its attributes.
    """
    if clip is not None and not clip > 0:
        raise InputError(f"The clipping level must be above 0, not {clip}.")
    out, save = (None if path is None else Path(path) for path in (out, save))
    pictures = [out.with_suffix(f".balance.{kind}") for kind in ("png", "html")] if out and out.name else []
    require_writable(out, [*pictures, *filter(None, [save])], [numerator, denominator])
    reader = Reader(**reading)
    component = fitting.method_for(method, reader.is_weighted)
    threads, seed = fitting.threads_for(jobs), fitting.checked_seed(seed)
    exact = "sample_weights" in component.traits.keywords
    pair = reader.read(numerator, denominator, for_weights=True, exact_counts=exact, outcomes=outcomes, seed=seed)
    if folds is not None and component.traits.in_sample:
        pair.remarks.note(f"{component.name} is fitted to all rows, so --folds has no effect.")

    with fitting_with(threads, verbose):
        fit = fitting.fit_samples(component, pair.samples, pair.sampling, seed, _FOLDS if folds is None else folds)
    _require_usable(fit, clip, component.name)
    uncapped = fitting.calibrated(fit, pair, np.inf) if calibrate else fit
    if clip is not None and calibrate:
        capped = fitting.calibrated(fit, pair, np.log(clip))
    else:
        capped = uncapped if clip is None else replace(fit, ceiling=min(fit.ceiling, np.log(clip)))
    ratio = np.exp(capped.log_ratio).clip(max=clip or np.inf)
    if np.ptp(ratio) < 1e-3 * ratio.max():
        pair.remarks.note(_UNWEIGHTED)

    targets, _, final = diagnostics.row_shares(pair, ratio)
    model = TableModel(
        pair.encoding,
        capped.model,
        capped.ceiling,
        pair.order,
        tuple(pair.ids.columns),
        reader.denominator_weight,
        Spelling(**reader.given()),
        diagnostics.feature_moments(pair, 0, targets),
        tuple(float(np.mean(codes == MISSING)) for codes in pair.codes[1]),
    )
    balance = diagnostics.balance(pair, ratio)
    with fitting.blamed_on(component.name):
        table = _table(pair, ratio, model, reader.denominator_weight is not None)
    with fitting_with(threads, verbose):
        found = alarms(pair, ratio, fit.scores, partial(fitting.held_out_scores, component, fit, pair, seed), balance)
    result = Weights(
        table,
        effective_size(final),
        float(final.max()),
        [*pair.remarks.warnings, *found, *_fit_warnings(fit, calibrate)],
        balance.means,
        fit.details,
        model,
        balance.spreads,
        balance.shares,
        pair.remarks.readings,
        tuple(pair.remarks.notes),
        "" if clip is None else cost_of_cap(pair, np.exp(uncapped.log_ratio.clip(max=300)), ratio, clip),
        estimate_outcomes(pair, ratio, fit.scores, seed),
    )
    beside = {} if save is None else {save: dump_model(model)}
    if pictures:
        beside |= zip(pictures, _pictures(result, pair, balance, ratio), strict=True)
    write_all(result.table, out, beside)
    return result


def _require_usable(fit: fitting.Fit, clip: float | None, name: str) -> None:
    with np.errstate(over="ignore"):
        ratio = np.exp(fit.log_ratio).clip(max=clip or np.inf)
    is_unbounded = clip is None and np.isposinf(fit.scores.denominator).any()
    if is_unbounded or not (np.isfinite(ratio.sum()) and ratio.any()):
        raise InputError(
            f"{name} gave weights that are all 0, or not finite. The samples may have no overlap. Try another method."
        )


def _fit_warnings(fit: fitting.Fit, calibrated: bool) -> list[str]:
    found = []
    if lowered := int((fit.scores.denominator > fit.ceiling + 1e-6).sum()):
        found.append(
            f"{lowered:,} rows had ratios far above all others, and were lowered to {np.exp(fit.ceiling):.3g}."
        )
    if fit.details[0].get("balanced") is False and not calibrated:
        found.append("The means are not matched exactly: either no weights can match them, or a ridge was asked for.")
    return found


def _table(pair: Pair, ratio: Array, model: TableModel, is_weighted: bool) -> pd.DataFrame:
    """Build the output table, with a row for every denominator row, including those left out of the fit."""
    ratios, base = np.full(len(pair.usable), np.nan), np.zeros(len(pair.usable))
    ratios[pair.usable] = ratio
    if len(pair.weightless):
        ratios[pair.weightless.frame.index] = np.exp(model.score(pair.weightless).log_ratio)
    if pair.sampling.weights is not None:
        base[pair.usable] = pair.sampling.weights.denominator
    return weights_table(pair.ids, ratios, base if is_weighted else None)


def _pictures(result: Weights, pair: Pair, balance: diagnostics.Balance, ratio: Array) -> tuple[bytes, bytes]:
    """Return the balance plot as PNG and the balance page as HTML."""
    from dre_bench.weighting.balance.page import Histogram, balance_page
    from dre_bench.weighting.balance.plot import balance_plot  # matplotlib is slow to import

    numbers = {column.name: column for column in pair.encoding.columns if isinstance(column, Number)}
    histograms = {
        name: Histogram(shares, numbers[name].spell(edges[0], 3), numbers[name].spell(edges[-1], 3))
        for name, (edges, shares) in balance.histograms.items()
    }
    plot = balance_plot(result.balance, ratio)
    order = balance.distances("before", diagnostics.chance_error(pair)).sort_values(ascending=False).index
    return plot, balance_page(result, plot, histograms, list(order))
