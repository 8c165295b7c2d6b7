"""Warnings that importance weights should not be trusted.

Most tests look at the data rather than the weights, because a method can hide poor overlap by normalising. Each test
has the significance level ``LEVEL`` over all columns. Together they raise a false alarm for under 5% of pairs of
samples from one distribution.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from dre_bench.common.sampling import effective_size
from dre_bench.protocol import Array, Sides
from dre_bench.weighting.balance.diagnostics import Balance, mean_differences, row_shares
from dre_bench.weighting.encoding.columns import MISSING
from dre_bench.weighting.encoding.pair import Pair

LEVEL = 0.005
_NO_STAND_IN = "No weights can stand in for those rows."
_CAP = 10  # a common value of --clip, whose effect is shown when the effective sample size is small


class Sizes(NamedTuple):
    """The effective sample sizes of the numerator, and of the denominator before and after weighting."""

    numerator: float
    before: float
    after: float
    population: float = 1.0  # the units that each numerator row stands for

    def error(self, when: str) -> float:
        """Return the standard error of a standardised mean difference, "before" or "after" weighting."""
        return float(np.sqrt(1 / (self.numerator * self.population) + 1 / getattr(self, when)))

    def chance_of_none(self, share: Array | float) -> Array:
        """Return the chance that a random split puts none of these rows in the denominator.

        The rows make up ``share`` of the numerator.
        """
        return np.asarray((self.numerator / (self.numerator + self.before)) ** (share * self.numerator))


def alarms(pair: Pair, ratio: Array, scores: Sides, held_out: Callable[[], Sides], balance: Balance) -> list[str]:
    """Return the warnings on overlap and balance.

    A flexible method separates its own training rows even if the samples overlap. So poor overlap in ``scores`` is
    reported only if the scores that ``held_out`` computes show it too.
    """
    shares = row_shares(pair, ratio)
    groups = pair.sampling.groups
    labels = [np.unique(side, return_inverse=True)[1] for side in (*groups, groups[1])] if groups else None
    by_unit: list[Any] = list(map(np.bincount, labels, shares)) if labels else shares
    sizes = Sizes(*map(effective_size, by_unit))._replace(population=pair.population)
    # A column's statistics skip its missing values, so they speak only for the rest of the rows.
    target, source = (pd.Series([shares[n] @ (x != MISSING) for x in pair.codes[n]], pair.names) for n in (0, 1))
    absent = _absent_values(pair, balance, target, sizes)
    beyond = (balance.outside * target).dropna().drop(absent.index.get_level_values(0), errors="ignore")
    outside = list(_outside_range(beyond, sizes))
    if outside and beyond.max() > 0.5:  # every other warning would follow from this one
        return outside
    lacks = "Poor overlap: in column {!r}, the value {!r} is {:.0%} of the numerator and absent from the denominator."
    overlap = [f"{lacks.format(*absent.index[rank], x)} {_NO_STAND_IN}" for rank, x in enumerate(absent[:3])] + outside
    if not overlap and any(_joint_overlap(scores, shares, sizes)):
        overlap += _joint_overlap(held_out(), shares, sizes)
    known = target.combine(source, min).drop([beyond.idxmax()] if outside else [])
    imbalance = _imbalance(pair, balance, known, sizes)
    return [*overlap, *_spread_of_weights(pair, ratio, shares), *imbalance, *_codes(balance, sizes)]


def cost_of_cap(pair: Pair, ratio: Array, capped: Array, cap: float) -> str:
    """Say in a sentence how capping the ratios changes the effective sample size and the balance."""

    def state(values: Array) -> tuple[float, float]:
        return effective_size(row_shares(pair, values)[2]), mean_differences(pair, values)["after"].abs().max()

    (size, difference), (capped_size, capped_difference) = state(ratio), state(capped)
    sizes = f"A cap of {cap:.3g} takes the effective sample size from {size:,.0f} to {capped_size:,.0f}"
    return f"{sizes}, and the largest standardised mean difference from {difference:.2f} to {capped_difference:.2f}."


def _absent_values(pair: Pair, balance: Balance, known: "pd.Series[float]", sizes: Sizes) -> "pd.Series[float]":
    """Return the numerator's share of each value that the denominator lacks, where chance cannot explain that.

    Missing values are not reported here, since they are imputed with a note of their own.
    """
    shares = balance.shares
    is_missing = shares.index.isin([(column.name, column.missing_name) for column in pair.encoding.columns])
    of_all_rows = shares["numerator"] * known[shares.index.get_level_values(0)].to_numpy()
    absent = of_all_rows[(shares["before"] == 0) & ~is_missing]
    values = len(shares) + sum(codes.shape[1] for codes in balance.codes.values())
    return absent[(absent > 0.01) & (sizes.chance_of_none(absent.to_numpy()) * values < LEVEL)].sort_values()[::-1]


def _outside_range(outside: "pd.Series[float]", sizes: Sizes) -> Iterator[str]:
    if len(outside) and (share := outside.max()) > 0.05:
        ways = share * sizes.numerator + 1  # the number of ways to divide those rows between the two ends
        if sizes.chance_of_none(share) * ways * len(outside) < LEVEL:
            where = f"lie outside the denominator's range in column {outside.idxmax()!r}"
            advice = "If the samples are bound to differ in it, as in the date of collection, name it in --exclude."
            yield f"Poor overlap: {share:.0%} of the numerator's rows {where}. {_NO_STAND_IN} {advice}"


def _joint_overlap(scores: Sides, shares: list[Array], sizes: Sizes) -> Iterator[str]:
    """Warn if many numerator rows have a higher ratio than nearly every denominator row."""
    skipped = min(2, len(scores.denominator) // 100)
    share = shares[0][scores.numerator > np.sort(scores.denominator)[-1 - skipped]].sum()
    count = round(share * sizes.numerator)
    chance = stats.binom.cdf(skipped, count + skipped, sizes.before / (sizes.numerator + sizes.before))
    if share > 0.1 and chance < LEVEL / 10:  # the folds' scores are not quite independent
        what = "hold a combination of values that the denominator all but lacks"
        yield f"Poor overlap: {share:.0%} of the numerator's rows {what}. {_NO_STAND_IN}"


def _spread_of_weights(pair: Pair, ratio: Array, shares: list[Array]) -> Iterator[str]:
    mean = shares[1] @ ratio
    if effective_size(shares[2]) < 0.1 * effective_size(shares[1]):
        cost = f" {cost_of_cap(pair, ratio, ratio.clip(max=_CAP), _CAP)}" if ratio.max() > _CAP else ""
        yield f"Poor overlap: the effective sample size is under a tenth of the rows.{cost}"
    if not 0.5 < mean < 2:
        yield f"Poor overlap or a poor fit: the mean ratio is {mean:.3g}, and should be near 1."


def _imbalance(pair: Pair, balance: Balance, known: "pd.Series[float]", sizes: Sizes) -> Iterator[str]:
    """Warn of differences that chance cannot explain, in the columns whose share of ``known`` values is given."""
    owners = [column.name for column in pair.encoding.columns for _ in column.features]
    inflation = pd.Series(known.clip(lower=1e-12).reindex(owners).to_numpy() ** -0.5, balance.means.index)
    before, after = (balance.means[when].abs() for when in ("before", "after"))
    chance = stats.t.isf(LEVEL / 2 / len(owners), max(min(sizes[:2]) - 1, 1)) * sizes.error("before") * inflation
    if len(left := after[after > chance.clip(lower=0.25)]):
        by = f"by {left.max():.2f} standard deviations"
        yield f"Poor overlap or a poor fit: column {left.idxmax()!r} still differs {by} after weighting."
    if (
        len(real := before[before > chance.clip(lower=0.1)])
        and after[after.index == real.idxmax()].max() > 0.75 * real.max()
    ):
        yield f"The weights barely reduce the difference in column {real.idxmax()!r}. Try another method."
    distances = balance.spreads["ks_after"]
    limit = stats.kstwobign.isf(LEVEL / max(len(distances), 1)) * sizes.error("after")
    if len(far := distances[distances > (limit / known.reindex(distances.index) ** 0.5).clip(lower=0.1)]):
        by = f"by a Kolmogorov-Smirnov distance of {far.max():.2f}"
        yield f"The distribution of column {far.idxmax()!r} still differs after weighting, {by}. Try another method."


def _codes(balance: Balance, sizes: Sizes) -> Iterator[str]:
    """Warn of integer columns that may be category codes, and that the weights left unbalanced.

    The sign of codes is that the difference between the samples keeps changing its sign from one value to the next.
    Between two samples of real counts, it does so only once or twice.
    """
    for name, (numerator, before, after) in balance.codes.items():
        pooled = np.average([numerator, before], 0, sizes[:2])
        residuals = (numerator - before) / np.sqrt(pooled) / sizes.error("before")
        if np.count_nonzero(np.diff(np.sign(residuals[np.abs(residuals) > 2]))) < 4:
            continue
        # Neighbouring steps are correlated, so the statistic has 1.5 times the variance of a chi-squared.
        roughness, dof = np.square(np.diff(residuals)).sum() / 3, (len(residuals) - 1) / 1.5
        is_left = np.abs(numerator - after).sum() > max(0.25 * np.abs(numerator - before).sum(), 0.05)
        if is_left and stats.chi2.sf(roughness, dof) * len(balance.codes) < LEVEL:
            yield f"The shares of the values of {name!r} still differ. If they are codes, name it in --categorical."
