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
from dre_bench.bench.harness.plan import make_plan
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
from dre_bench.protocol import Draw, InputError, Outcome, Sides, Spec, Suite, later
from dre_bench.reading.limits import within_memory
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions, with_reading_options
from dre_bench.weighting.fitting import checked_seed, fit_samples, group_warnings, method_for
from dre_bench.weighting.outputs import require_writable
from dre_bench.weighting.tamed import tamed

_USUAL = ("balanced", "auto", "logistic", "gaussian", "boosting", "alpha_div", "kliep", "ulsif")
_WEIGHTED = ("balanced", "auto", "logistic", "gaussian", "boosting", "entropy")  # the usual ones under sampling weights
_COLUMNS = ["method", "status", "logistic_loss", "standard_error", "gain", "gain_standard_error", "beats_constant"]
_COLUMNS += ["kl_loss", "least_squares_loss", "cause", "effective_size", "largest_difference"]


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
        scored = self.ranking[self.ranking["status"] == "ok"]
        forms = ["{method}", "{logistic_loss:.4f} ± {standard_error:.4f}", "{gain:+.4f} ± {gain_standard_error:.4f}"]
        forms += ["{beats}", "{effective_size:,.0f}", "{largest_difference:.2f}"]
        forms += ["{kl_loss:.3g}", "{least_squares_loss:.3g}"]
        shown = scored.reindex(columns=_COLUMNS).assign(beats=np.where(scored["beats_constant"], "yes", "no"))
        rows = [[form.format_map(row) for form in forms] for _, row in shown.iterrows()]
        header = ["method", "logistic loss ± se", "gain on constant", "beats it"]
        header += ["effective size", "largest SMD", "KL loss", "squares loss"]
        failed = self.ranking[self.ranking["status"] != "ok"].to_dict("records")
        winners = scored.loc[scored["beats_constant"], "method"]
        verdict = "No method beats constant: these samples give no evidence that weighting helps."
        if len(winners):
            verdict = f"Lowest held-out loss among those that beat constant: {winners.iloc[0]}."
        failures = [f"{row['method']} is unranked ({row['status']}). {row['cause']}" for row in failed]
        table = tabulate([[cell * (cell != "nan") for cell in row] for row in rows], header, disable_numparse=True)
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        parts = [verdict, "\n".join([table, *failures]), *warnings, balance_text.readings(self.readings)]
        return "\n\n".join(filter(None, parts))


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
        return SampledDraw(*folds.split(trial), sampling=folds.sampling_of(trial)[0])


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
    reader, seed = Reader(**reading), checked_seed(seed)
    usual = list(map(BuiltIn, _WEIGHTED if reader.is_weighted else _USUAL))
    only, added = ([names] if isinstance(names, str | Spec) else names for names in (methods, add_methods))
    rows = [row for row in choose(usual, only, added) if row.target != "constant"]
    components = [method_for(row, reader.is_weighted) for row in rows]
    require_writable(None if out is None else Path(out, "ranking.csv"), [], [numerator, denominator])
    pair = reader.read(numerator, denominator, for_weights=True, seed=seed)
    all_rows = len(pair.samples.denominator)
    if max(map(len, pair.samples)) > most_rows:
        pair = pair.sampled(most_rows, np.random.default_rng(seed))
    dataset = _Folded(pair.samples, folds, seed, pair.sampling)
    suite = Suite(name="compare", title="Held-out loss", methods=usual, datasets=[dataset], metrics=[LOGISTIC_LOSS])
    plan = make_plan(suite, [*rows, Spec("constant")], [Spec(dataset, label="your samples")], folds, seed, None)
    cells = [replace(cell, method=tamed(cell.method)) for cell in plan.cells]
    plan = replace(plan, cells=cells, run=plan.run.but(command="python -m dre_bench compare ..."))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        results = execute(plan, folder, Resources(jobs=jobs, devices=devices, timeout=timeout), progress=verbose)
        ranking = _rank(results, [cell.method for cell in plan.cells], dataset, pair)
        ranking["effective_size"] *= all_rows / len(pair.samples.denominator)
        write_csv(folder / "ranking.csv", ranking)
    warnings = [warning for component in components for warning in group_warnings(component, pair.sampling)]
    warnings = [*pair.remarks.warnings, *warnings, *_small_size_warnings(ranking)]
    return Comparison(ranking, pair.remarks.readings, tuple(warnings))


def _rank(results: Results, methods: list[Component], dataset: _Folded, pair: Pair) -> pd.DataFrame:
    """Build the ranking. Standard errors come from each row's held-out loss, since fold means are too few."""
    rows, folds = [], dataset.folds
    for cell, method in zip(results.cells(), methods, strict=True):
        scores = results.scores[results.scores["method"] == cell.row.label]
        row = {"method": cell.row.label}
        if len(failed := scores[scores["status"] != "ok"]):
            cause = f"{failed['trial'].nunique()} of {folds.count} folds failed: {failed['cause'].iloc[0]}"
            rows.append(row | {"status": failed["status"].iloc[0], "cause": cause})
            continue
        held_out = folds.join(cell.log_ratios())
        try:
            rows.append(row | {"status": "ok"} | _judge(method, held_out, pair, dataset.seed))
        except InputError as error:
            rows.append(row | {"status": "error", "cause": str(error)})
    ranking = pd.DataFrame(rows, columns=_COLUMNS)
    z = (ranking["gain"] / ranking["gain_standard_error"].clip(lower=1e-12)).fillna(0).to_numpy(float)
    ranking["beats_constant"] = [*holm(stats.norm.sf(z[:-1])), False]  # constant is the last row
    return ranking.sort_values("logistic_loss", kind="stable", ignore_index=True)


def _judge(method: Component, held_out: Sides, pair: Pair, seed: int) -> dict[str, float]:
    """Compute one method's figures, with its ratios fitted and capped as ``weights`` does it."""
    ceiling, own = ceiling_of_both(held_out, pair.sampling), held_out.denominator
    if method.traits.in_sample:
        fit = fit_samples(method, pair.samples, pair.sampling, seed)
        ceiling, own = fit.ceiling, fit.log_ratio
    capped, logs = Sides(*(side.clip(max=ceiling) for side in held_out)), floored(own.clip(max=ceiling))
    losses, floor = logistic_losses(capped), logistic_losses(Sides(*map(np.zeros_like, capped)))
    ratio, outcome = np.exp(logs - logs.max()), Outcome(Draw(pair.samples, pair.samples), capped, seed)
    figures = [*mean_and_error(losses, pair.sampling), *improvement(floor, losses, pair.sampling)]
    return dict(zip(_COLUMNS[2:6], figures, strict=True)) | {
        # These two metrics ignore sampling weights, so they are left out when there are any.
        **{x.name: x.score(outcome) for x in (KL_LOSS, LEAST_SQUARES_LOSS) if not pair.sampling.weights},
        "effective_size": effective_size(diagnostics.row_shares(pair, ratio)[2]),
        "largest_difference": diagnostics.mean_differences(pair, ratio)["after"].abs().max(),
    }


def _small_size_warnings(ranking: pd.DataFrame) -> list[str]:
    """Warn of methods that beat the constant but have under a tenth of the largest effective sample size.

    One huge ratio barely changes the logistic loss, but it dominates a weighted estimate.
    """
    sizes = ranking.set_index("method")["effective_size"]
    thin = sizes[ranking["beats_constant"].to_numpy() & (sizes < 0.1 * sizes.max())]
    return [f"{name} beats constant, but its ratios have an effective size of {x:,.0f}." for name, x in thin.items()]
