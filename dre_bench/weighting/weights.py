"""``weights``: importance weights that make one sample resemble another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from dre_bench.common.progress import fitting_with
from dre_bench.common.sampling import effective_size
from dre_bench.methods.shared.base import LogRatio
from dre_bench.plugins.components import Component
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, InputError
from dre_bench.reading.limits import within_memory
from dre_bench.reading.loading import Spelling
from dre_bench.weighting import fitting
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.balance.gap import can_find_gaps, find_gap
from dre_bench.weighting.balance.page import balance_page
from dre_bench.weighting.balance.verdict import UNWEIGHTED, is_flat, verdict
from dre_bench.weighting.encoding.columns import MISSING
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions, with_reading_options
from dre_bench.weighting.encoding.roles import Names
from dre_bench.weighting.outputs import require_writable, weights_table, write_all
from dre_bench.weighting.saved_model import dump_model, held_row_warnings
from dre_bench.weighting.table_model import TableModel
from dre_bench.weighting.weighing import Weigher

_DEFAULT = BuiltIn("balanced")
_RAKING = BuiltIn("entropy")  # on margins, it comes to raking
_FOLDS = 5
_WORST = 5  # the features that are printed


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
        Reasons to distrust the weights or the data, such as poor overlap, or to keep a saved model private.
    balance : DataFrame
        For each feature, the standardised mean difference (numerator minus denominator) ``before`` and ``after``
        weighting.
    details : list of dict
        The settings that the method chose for itself: one entry for each fold, or one in all if it was fitted to all
        rows.
    model : TableModel
        The fitted ratio. Call ``model.ratio(rows)`` on new rows, or pass it to ``apply``. Of the default method's
        adjustment toward the means, it keeps only as much as held-out rows support.
    distributions : DataFrame
        For each numeric column, the Kolmogorov-Smirnov distance (``ks_before``, ``ks_after``) and the denominator's
        variance over the numerator's (``variance_ratio_before``, ``variance_ratio_after``).
    shares : DataFrame
        Indexed by column and value: the value's share of the ``numerator``, and of the denominator ``before`` and
        ``after`` weighting. It covers categories, missing values and numbers that occur often. A value's share is
        taken among the rows where its column is not missing. Labels of under 5 rows are pooled as "other".
    readings : dict
        For each column, how it was read, such as "number, 12 missing" or "id".
    notes : tuple of str
        What was done to the data, such as a column that was set aside.
    cap_cost : str
        A sentence on how ``clip`` changed the effective sample size and the balance. Empty without ``clip``.
    outcomes : DataFrame
        For each outcome, its ``unweighted`` mean, its weighted mean (``estimate``), and a 95% interval from ``low`` to
        ``high``. If some rows lack the outcome, the estimate uses weights that were fitted to the other rows alone.
    verdict : str
        Three lines: which table was weighted to which, whether the means balance and a held-out classifier still finds
        a gap, and the effective sample size.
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
    verdict: str = ""

    @property
    def summary(self) -> list[str]:
        """The figures that the verdict leaves out, as lines of text."""
        weights = self.table["weight"].dropna()
        mean = f"Weighted {len(weights):,} rows. Mean weight {weights.mean():.3g}"
        largest = f"largest {weights.max():.3g} ({self.largest_share:.1%} of the total)"
        return [f"{mean}, {largest}.", *filter(None, [self.cap_cost]), *balance_text.choices(self.details)]

    def __str__(self) -> str:
        tables = balance_text.tables(self.balance, self.distributions, self.shares)
        parts = [
            self.verdict or f"Effective sample size: {self.effective_sample_size:,.0f}",
            "\n".join(balance_text.outcomes(self.outcomes)),
            *(f"Warning: {warning}" for warning in self.warnings),
            # A result that was stored without a verdict has nothing but its tables to be judged by.
            balance_text.as_text(tables[:1], _WORST) if self.verdict else balance_text.as_text(tables),
            "\n".join(self.summary),
            balance_text.readings(self.readings),
        ]
        return "\n\n".join(filter(None, parts))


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
        toward the numerator's means. If the numerator holds margins, the default is exact raking, and if it holds
        cells, post-stratification.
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
        Write the fitted model to this file, for ``apply``. A warning says if it holds rows of your tables.
    jobs : int, optional
        How many fits may run at once. By default one for each core, up to 4.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Weights
        ``table["weight"]`` has a weight for each denominator row. Read ``verdict`` and ``warnings`` first.
        ``effective_sample_size``, ``balance``, ``distributions`` and ``shares`` show how well they work, ``outcomes``
        has the weighted means, and ``model`` weights new rows. Print the result for a report, or call ``help`` on it
        for all its attributes.
    """
    if clip is not None and not clip > 0:
        raise InputError(f"The clipping level must be above 0, not {clip}.")
    files = _Files(out=None if out is None else Path(out), model=None if save is None else Path(save))
    require_writable(files.out, files.beside, [numerator, denominator])
    reader = Reader(**reading)
    component = fitting.method_for(method, reader.is_weighted)
    threads = fitting.threads_for(jobs)
    seed = fitting.checked_seed(seed)
    exact = "sample_weights" in component.traits.keywords
    is_default = _is_same(component, _DEFAULT)
    pair = reader.read(
        numerator,
        denominator,
        for_weights=True,
        exact_counts=exact,
        margins=True,
        stratify=is_default,
        outcomes=outcomes,
        seed=seed,
    )
    if pair.margins and not (is_default or _is_same(component, _RAKING)):
        raise InputError(f"{component.name} needs whole rows, and the numerator holds only margins. Omit --method.")
    if folds is not None and component.traits.in_sample:
        pair.remarks.note(f"{component.name} is fitted to all rows, so --folds has no effect.")

    weigher = Weigher(
        method=component, seed=seed, folds=_FOLDS if folds is None else folds, clip=clip, calibrate=calibrate
    )
    with fitting_with(threads, verbose):
        weighed = weigher.weigh(pair)
        means, outcome_warnings = weigher.outcomes(pair, weighed)
        fitted = weigher.for_new_rows(pair, weighed.fit)
    gap = find_gap(pair, weighed.fit.capped_scores, seed) if can_find_gaps(pair) else None
    if is_flat(weighed.ratio):
        pair.remarks.note(UNWEIGHTED)
    model = _table_model(pair, fitted, weighed.fit.ceiling, reader)
    with fitting.blamed_on(component.name):
        table = _table(pair, weighed.ratio, model, is_weighted=reader.denominator_weight is not None)
    group_warnings = fitting.group_warnings(component, pair.sampling)
    warnings = [*pair.remarks.warnings, *group_warnings, *weighed.warnings, *outcome_warnings]
    if files.model:
        warnings += held_row_warnings(fitted, pair.samples)
    target = _name(numerator, "the numerator")
    source = _name(denominator, "the denominator")
    shares = diagnostics.row_shares(pair, weighed.ratio).after
    result = Weights(
        table=table,
        effective_sample_size=effective_size(shares),
        largest_share=float(shares.max()),
        warnings=warnings,
        balance=weighed.balance.means,
        details=weighed.fit.details,
        model=model,
        distributions=weighed.balance.spreads,
        shares=weighed.balance.shares,
        readings=pair.remarks.readings,
        notes=tuple(pair.remarks.notes),
        cap_cost=weighed.cap_cost,
        outcomes=means,
        verdict=verdict(
            pair, weighed.ratio, weighed.balance, gap, target=target, source=source, warnings=len(warnings)
        ),
    )
    beside = {files.model: dump_model(model)} if files.model else {}
    if files.pictures:
        from dre_bench.weighting.balance.plot import balance_plot  # matplotlib is slow to import

        plot, page = files.pictures
        beside[plot] = balance_plot(weighed.balance.means, weighed.ratio)
        beside[page] = balance_page(result, pair, weighed.balance, weighed.ratio, target=target, source=source)
    write_all(result.table, files.out, beside)
    return result


class _Files(NamedTuple):
    """What is to be written."""

    out: Path | None
    model: Path | None

    @property
    def pictures(self) -> list[Path]:
        if self.out is None or not self.out.name:
            return []
        return [self.out.with_suffix(".balance.png"), self.out.with_suffix(".balance.html")]

    @property
    def beside(self) -> list[Path]:
        return [*self.pictures, self.model] if self.model else self.pictures


def _is_same(component: Component, built_in: BuiltIn) -> bool:
    return bool(component.identity == fitting.method_for(built_in, weighted=False).identity)


def _name(sample: Any, role: str) -> str:
    return str(sample) if isinstance(sample, str | Path) else role


def _table_model(pair: Pair, fitted: LogRatio, ceiling: float, reader: Reader) -> TableModel:
    return TableModel(
        _encoding=pair.encoding.without_private_labels(),
        _fitted=fitted,
        _ceiling=ceiling,
        _order=pair.order,
        _ids=tuple(pair.ids.columns),
        _weight=reader.denominator_weight,
        _spelling=Spelling(**reader.given()),
        _target=diagnostics.feature_moments(pair, 0, pair.sampling.shares(pair.samples).numerator),
        _gaps=tuple(float(np.mean(codes == MISSING)) for codes in pair.codes[1]),
    )


def _table(pair: Pair, ratio: Array, model: TableModel, *, is_weighted: bool) -> pd.DataFrame:
    """Build the output table, with a row for every denominator row, including those left out of the fit."""
    ratios = np.full(len(pair.usable), np.nan)
    base = np.zeros(len(pair.usable))
    ratios[pair.usable] = ratio
    if len(pair.weightless):
        ratios[pair.weightless.frame.index] = np.exp(model.score(pair.weightless).log_ratio)
    if pair.sampling.weights is not None:
        base[pair.usable] = pair.sampling.weights.denominator
    return weights_table(pair.ids, ratios, base if is_weighted else None)
