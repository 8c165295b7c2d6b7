"""``compare``: rank methods without a true ratio, by running a benchmark suite whose trials are the folds."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import stats
from tabulate import tabulate

from dre_bench.bench.execution import Resources, execute
from dre_bench.bench.harness.chosen_rows import choose
from dre_bench.bench.harness.plan import Plan, make_plan
from dre_bench.bench.reports.statistics import holm
from dre_bench.bench.results.results import Results
from dre_bench.common.files import write_csv
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import floored, improvement, logistic_losses, mean_and_error
from dre_bench.common.sampling import SIMPLE, SampledDraw, Sampling, effective_size
from dre_bench.methods.shared.ceiling import ceiling_of_both
from dre_bench.metrics.held_out import KL_LOSS, LEAST_SQUARES_LOSS, LOGISTIC_LOSS
from dre_bench.plugins.components import Component
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, Draw, InputError, Outcome, Sides, Spec, Suite, later
from dre_bench.reading.limits import within_memory
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions, with_reading_options
from dre_bench.weighting.fitting import checked_seed, fit_samples, group_warnings, method_for
from dre_bench.weighting.outputs import require_writable
from dre_bench.weighting.tamed import tamed

_USUAL = ("balanced", "auto", "logistic", "gaussian", "boosting", "alpha_div", "kliep", "ulsif")
_WEIGHTED = ("balanced", "auto", "logistic", "gaussian", "boosting", "entropy")  # the usual ones under sampling weights
_LOSS_COLUMNS = ["logistic_loss", "standard_error", "gain", "gain_standard_error", "beats_constant"]
_OTHER_LOSS_COLUMNS = ["kl_loss", "least_squares_loss"]
_WEIGHT_COLUMNS = ["effective_size", "largest_difference"]
_COLUMNS = ["method", "status", *_LOSS_COLUMNS, *_OTHER_LOSS_COLUMNS, "cause", *_WEIGHT_COLUMNS]
_PRINTED = {  # a heading, and the form of its cells
    "method": "{method}",
    "logistic loss ± se": "{logistic_loss:.4f} ± {standard_error:.4f}",
    "gain on constant": "{gain:+.4f} ± {gain_standard_error:.4f}",
    "beats it": "{beats}",
    "effective size": "{effective_size:,.0f}",
    "largest SMD": "{largest_difference:.2f}",
    "KL loss": "{kl_loss:.3g}",
    "squares loss": "{least_squares_loss:.3g}",
}


@dataclass(frozen=True)
class Comparison:
    """The result of ``compare``. Print it for a report.

    Attributes
    ----------
    ranking : DataFrame
        A row for each ``method``, the lowest logistic loss first. Its other columns are:

        - ``status``, ``cause``: "ok", or the kind of failure and its message.
        - ``logistic_loss``, ``standard_error``: the held-out loss, by which methods are ranked.
        - ``gain``, ``gain_standard_error``: how far that lies below the loss of a constant ratio of 1.
        - ``beats_constant``: whether the gain is significant (one-sided, at 5% with Holm's correction).
        - ``kl_loss``, ``least_squares_loss``: two other held-out losses. NaN under sampling weights.
        - ``effective_size``: the effective sample size of the weights that ``weights`` gives with this method.
          For a cross-fitted method only the fits' seeds differ. From a subsample, it is scaled up to all the rows.
        - ``largest_difference``: the largest absolute standardised mean difference after that weighting.
    readings : dict
        For each column, how it was read.
    warnings : tuple of str
        Possible faults in the data, and methods that beat the constant but put their weight on few rows.
    """

    ranking: pd.DataFrame
    readings: dict[str, str] | None = None
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        is_scored = self.ranking["status"] == "ok"
        scored = self.ranking[is_scored]
        failed = self.ranking[~is_scored].to_dict("records")
        failures = [f"{row['method']} is unranked ({row['status']}). {row['cause']}" for row in failed]
        parts = [
            _verdict(scored),
            "\n".join([_as_text(scored), *failures]),
            *(f"Warning: {warning}" for warning in self.warnings),
            balance_text.readings(self.readings),
        ]
        return "\n\n".join(filter(None, parts))


def _verdict(scored: pd.DataFrame) -> str:
    winners = scored.loc[scored["beats_constant"], "method"]
    if winners.empty:
        return "No method beats constant: these samples give no evidence that weighting helps."
    return f"Lowest held-out loss among those that beat constant: {winners.iloc[0]}."


def _as_text(scored: pd.DataFrame) -> str:
    shown = scored.reindex(columns=_COLUMNS)  # an older pickle lacks some
    shown["beats"] = np.where(scored["beats_constant"], "yes", "no")
    rows = []
    for _, row in shown.iterrows():
        cells = [form.format_map(row) for form in _PRINTED.values()]
        rows.append(["" if cell == "nan" else cell for cell in cells])
    return tabulate(rows, list(_PRINTED), disable_numparse=True)


@dataclass(frozen=True)
class _Folded:
    """A dataset whose trial ``k`` holds out fold ``k`` of the user's samples."""

    samples: Sides
    count: int
    seed: int
    sampling: Sampling = later(SIMPLE)

    revision = 1  # since built-in methods get columns with compressed tails

    @property
    def folds(self) -> Folds:
        return Folds(self.samples, self.count, np.random.default_rng(self.seed), self.sampling)

    def draw(self, *, seed: int, trial: int) -> Draw:
        folds = self.folds
        train, test = folds.split(trial)
        train_sampling, _ = folds.sampling_of(trial)
        return SampledDraw(train, test, sampling=train_sampling)


@with_reading_options(Reader)
@within_memory()
def compare(
    numerator: Any,
    denominator: Any,
    *,
    methods: str | Sequence[Any] = (),
    add_methods: str | Sequence[Any] = (),
    folds: int = 5,
    most_rows: int = 10_000,
    seed: int = 0,
    jobs: int | None = None,
    devices: str = "auto",
    timeout: float | None = None,
    out: str | Path | None = None,
    verbose: bool = False,
    **reading: Unpack[ReaderOptions],
) -> Comparison:
    """Rank methods on two samples of your own, by cross-validated logistic loss.

    The loss needs no true ratio. ``constant``, whose ratio is 1 everywhere, is always included as the baseline.

    Parameters
    ----------
    numerator, denominator : str, Path, DataFrame or array
        The target sample and the source sample. They are read as in ``weights``.
    methods : str or sequence, optional
        The methods to compare, as names, results of ``use`` or objects. The default is balanced, auto, logistic,
        gaussian, boosting, alpha_div, kliep and ulsif. With sampling weights, entropy replaces the last three.
    add_methods : str or sequence, optional
        Methods to compare as well as those.
    folds : int, default=5
        The number of folds for cross-validation.
    most_rows : int, default=10_000
        A sample with more rows is reduced to this many, at random.
    seed : int, default=0
        The seed of the subsample, the folds and the fits.
    jobs : int, optional
        The number of worker processes on the CPU. By default one for each core.
    devices : str, default="auto"
        Where networks are trained: "auto", "cpu", or GPUs such as "cuda:0,cuda:1".
    timeout : float, optional
        The seconds allowed for one method on one fold.
    out : str or Path, optional
        A folder for ``ranking.csv`` and the fits, which a later call reuses. By default nothing is kept.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    Comparison
        ``ranking`` is a DataFrame with a row for each method, the best first. Its ``beats_constant`` column says
        whether a method is significantly better than no weighting. There are also ``readings`` and ``warnings``.
    """
    reader = Reader(**reading)
    seed = checked_seed(seed)
    usual = [BuiltIn(name) for name in (_WEIGHTED if reader.is_weighted else _USUAL)]
    chosen = choose(usual, _as_sequence(methods), _as_sequence(add_methods))
    rows = [row for row in chosen if row.target != "constant"]
    components = [method_for(row, reader.is_weighted) for row in rows]
    ranking_file = None if out is None else Path(out, "ranking.csv")
    require_writable(ranking_file, [], [numerator, denominator])

    pair = reader.read(numerator, denominator, for_weights=True, seed=seed)
    all_rows = len(pair.samples.denominator)
    if max(map(len, pair.samples)) > most_rows:
        pair = pair.sampled(most_rows, np.random.default_rng(seed))
    dataset = _Folded(pair.samples, count=folds, seed=seed, sampling=pair.sampling)
    plan = _plan(usual, rows, dataset)
    resources = Resources(jobs=jobs, devices=devices, timeout=timeout)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        results = execute(plan, folder, resources, progress=verbose)
        ranking = _rank(results, [cell.method for cell in plan.cells], dataset, pair)
        ranking["effective_size"] *= all_rows / len(pair.samples.denominator)
        write_csv(folder / "ranking.csv", ranking)

    warnings = list(pair.remarks.warnings)
    for component in components:
        warnings += group_warnings(component, pair.sampling)
    warnings += _small_size_warnings(ranking)
    return Comparison(ranking=ranking, readings=pair.remarks.readings, warnings=tuple(warnings))


def _as_sequence(methods: str | Sequence[Any]) -> Sequence[Any]:
    return [methods] if isinstance(methods, str | Spec) else methods


def _plan(usual: Sequence[Any], rows: Sequence[Spec], dataset: _Folded) -> Plan:
    """Plan a trial on each fold for each method, and last for ``constant``."""
    suite = Suite(name="compare", title="Held-out loss", methods=usual, datasets=[dataset], metrics=[LOGISTIC_LOSS])
    methods = [*rows, Spec("constant")]
    datasets = [Spec(dataset, label="your samples")]
    plan = make_plan(suite, methods, datasets, trials=dataset.count, seed=dataset.seed, data_dir=None)
    cells = [replace(cell, method=tamed(cell.method)) for cell in plan.cells]
    return replace(plan, cells=cells, run=plan.run.but(command="python -m dre_bench compare ..."))


def _rank(results: Results, methods: list[Component], dataset: _Folded, pair: Pair) -> pd.DataFrame:
    """Build the ranking. Standard errors come from each row's held-out loss, since fold means are too few."""
    folds = dataset.folds
    rows: list[dict[str, Any]] = []
    for cell, method in zip(results.cells(), methods, strict=True):
        label = cell.row.label
        scores = results.scores[results.scores["method"] == label]
        failed = scores[scores["status"] != "ok"]
        if len(failed):
            first = failed.iloc[0]
            cause = f"{failed['trial'].nunique()} of {folds.count} folds failed: {first['cause']}"
            rows.append({"method": label, "status": first["status"], "cause": cause})
            continue
        held_out = folds.join(cell.log_ratios())
        try:
            figures = _judge(method, held_out, pair, dataset.seed)
        except InputError as error:
            rows.append({"method": label, "status": "error", "cause": str(error)})
        else:
            rows.append({"method": label, "status": "ok", **figures})
    ranking = pd.DataFrame(rows, columns=_COLUMNS)
    errors = ranking["gain_standard_error"].clip(lower=1e-12)
    z_scores = (ranking["gain"] / errors).fillna(0).to_numpy(float)
    p_values = stats.norm.sf(z_scores[:-1])  # constant is the last row
    ranking["beats_constant"] = [*holm(p_values), False]
    return ranking.sort_values("logistic_loss", kind="stable", ignore_index=True)


def _judge(method: Component, held_out: Sides, pair: Pair, seed: int) -> dict[str, float]:
    """Compute one method's figures, with its ratios fitted and capped as ``weights`` does it."""
    if method.traits.in_sample:
        fit = fit_samples(method, pair.samples, pair.sampling, seed)
        ceiling = fit.ceiling
        log_weights = fit.log_ratio
    else:
        ceiling = ceiling_of_both(held_out, pair.sampling)
        log_weights = held_out.denominator.clip(max=ceiling)
    capped = Sides(*(side.clip(max=ceiling) for side in held_out))
    return _loss_figures(capped, pair, seed) | _weight_figures(floored(log_weights), pair)


def _loss_figures(held_out: Sides, pair: Pair, seed: int) -> dict[str, float]:
    losses = logistic_losses(held_out)
    losses_of_constant = logistic_losses(Sides(*map(np.zeros_like, held_out)))
    loss, loss_error = mean_and_error(losses, pair.sampling)
    gain, gain_error = improvement(losses_of_constant, losses, pair.sampling)
    figures = {"logistic_loss": loss, "standard_error": loss_error, "gain": gain, "gain_standard_error": gain_error}
    if not pair.sampling.weights:  # these two metrics ignore sampling weights
        outcome = Outcome(Draw(pair.samples, pair.samples), held_out, seed)
        for metric in (KL_LOSS, LEAST_SQUARES_LOSS):
            figures[metric.name] = metric.score(outcome)
    return figures


def _weight_figures(log_weights: Array, pair: Pair) -> dict[str, float]:
    ratio = np.exp(log_weights - log_weights.max())
    shares = diagnostics.row_shares(pair, ratio).after
    differences = diagnostics.mean_differences(pair, ratio)["after"]
    return {"effective_size": effective_size(shares), "largest_difference": differences.abs().max()}


def _small_size_warnings(ranking: pd.DataFrame) -> list[str]:
    """Warn of methods that beat the constant but have under a tenth of the largest effective sample size.

    One huge ratio barely changes the logistic loss, but it dominates a weighted estimate.
    """
    sizes = ranking["effective_size"]
    thin = ranking[ranking["beats_constant"] & (sizes < 0.1 * sizes.max())]
    return [
        f"{name} beats constant, but its ratios have an effective size of {size:,.0f}."
        for name, size in zip(thin["method"], thin["effective_size"], strict=True)
    ]
