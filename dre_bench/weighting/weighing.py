"""From an encoded pair to its ratios: fit, calibrate and cap them, check them, and estimate the outcomes' means."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.methods.balanced import Balanced
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.ceiling import Blend
from dre_bench.plugins.components import Component
from dre_bench.protocol import Array, InputError
from dre_bench.weighting import fitting
from dre_bench.weighting.balance import diagnostics
from dre_bench.weighting.balance.alarms import alarms, cost_of_cap
from dre_bench.weighting.encoding import strata
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.new_rows import with_supported_tilt
from dre_bench.weighting.outcomes import estimate


class Weighed(NamedTuple):
    fit: fitting.Fit  # with any calibration and cap
    ratio: Array
    balance: diagnostics.Balance
    warnings: list[str]
    cap_cost: str


@dataclass(frozen=True, kw_only=True)
class Weigher:
    """The user's choices for a fit."""

    method: Component
    seed: int
    folds: int
    clip: float | None
    calibrate: bool

    def weigh(self, pair: Pair) -> Weighed:
        """Fit, calibrate and cap the ratios, and check them."""
        fit = self._fit(pair)
        self._require_finite(fit)
        uncapped = fitting.calibrated(fit, pair, np.inf) if self.calibrate else fit
        final = uncapped if self.clip is None else self._capped(fit, pair, np.log(self.clip))
        ratio = np.exp(final.log_ratio).clip(max=self.clip or np.inf)
        balance = diagnostics.balance(pair, ratio)
        held_out = partial(fitting.held_out_scores, self.method, fit, pair, self.seed)
        warnings = [
            *alarms(pair, ratio, fit.scores, held_out, balance),
            *fitting.fit_warnings(fit, is_calibrated=self.calibrate),
        ]
        if pair.is_stratified:
            warnings += strata.unplaced_warnings(pair)
        cap_cost = ""
        if self.clip is not None:
            cap_cost = cost_of_cap(pair, np.exp(uncapped.log_ratio.clip(max=300)), ratio, self.clip)
        return Weighed(final, ratio, balance, warnings, cap_cost)

    def for_new_rows(self, pair: Pair, fit: fitting.Fit) -> LogRatio:
        """Return the model to keep. What the user asked to be exact stays exact."""
        method = self.method.build()
        if self.calibrate or pair.is_matched_directly or type(method) is not Balanced:
            return fit.model
        assert isinstance(fit.model.function, Blend)
        ((_, model),) = fit.model.function.members
        assert isinstance(model, LogRatio)
        with fitting.blamed_on(self.method.name):
            return with_supported_tilt(method, model, pair.samples, pair.sampling, self.seed)

    def outcomes(self, pair: Pair, whole: Weighed) -> tuple[pd.DataFrame, list[str]]:
        """Estimate each outcome's mean. If some rows lack it, the others are weighted and checked anew."""
        lines = []
        warnings = []
        none_missing = np.zeros(len(whole.ratio), bool).tobytes()
        by_missing_rows = {none_missing: whole}
        for name, values in pair.outcomes.items():
            answering = pair.answering(name)
            missing = np.isnan(values).tobytes()
            if missing not in by_missing_rows:
                where = f"Among the rows that have the outcome {name!r}:"
                try:
                    own = by_missing_rows[missing] = self.weigh(answering)
                except InputError as error:
                    raise InputError(f"{where} {error}") from None
                warnings += [f"{where} {warning}" for warning in own.warnings if warning not in whole.warnings]
            weighed = by_missing_rows[missing]
            lines.append(estimate(answering, weighed.ratio, weighed.fit.scores, self.seed))
        names = pd.Index(list(pair.outcomes), name="column")
        return pd.DataFrame(lines, names, ["unweighted", "estimate", "low", "high"], dtype=float), warnings

    def _fit(self, pair: Pair) -> fitting.Fit:
        if pair.is_stratified:
            return fitting.post_stratified(pair)
        if pair.margins:
            return fitting.raked(pair)
        return fitting.fit_samples(self.method, pair.samples, pair.sampling, self.seed, self.folds)

    def _require_finite(self, fit: fitting.Fit) -> None:
        with np.errstate(over="ignore"):
            total = np.exp(fit.log_ratio).clip(max=self.clip or np.inf).sum()
        has_infinite_ratio = self.clip is None and np.isposinf(fit.scores.denominator).any()
        if not 0 < total < np.inf or has_infinite_ratio:
            advice = "The samples may have no overlap. Try another method."
            raise InputError(f"{self.method.name} gave weights that are all 0, or not finite. {advice}")

    def _capped(self, fit: fitting.Fit, pair: Pair, cap: float) -> fitting.Fit:
        return fitting.calibrated(fit, pair, cap) if self.calibrate else replace(fit, ceiling=min(fit.ceiling, cap))
