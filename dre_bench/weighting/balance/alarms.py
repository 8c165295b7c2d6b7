"""Warnings that importance weights should not be trusted.

Most tests look at the data rather than the weights, because a method can hide poor overlap by normalising. Each test
has the significance level ``LEVEL`` over all columns. Together they raise a false alarm for under 5% of pairs of
samples from one distribution.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from dre_bench.common.sampling import effective_size
from dre_bench.protocol import Array, Sides
from dre_bench.weighting.balance.diagnostics import Balance, RowShares, mean_differences, row_shares
from dre_bench.weighting.encoding.columns import MISSING
from dre_bench.weighting.encoding.pair import Pair

LEVEL = 0.005
_NO_STAND_IN = "No weights can stand in for those rows."
_MOST_ABSENT = 3  # values that each get a warning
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
    sizes = _sizes(pair, shares)
    # A column's statistics skip its missing values, so they speak only for the rest of the rows.
    known_in_target = _known_shares(pair, pair.codes[0], shares.numerator)
    known_in_source = _known_shares(pair, pair.codes[1], shares.before)
    known = known_in_target.combine(known_in_source, min)

    absent = _absent_values(pair, balance, known_in_target, sizes)
    overlap = list(_absent_warnings(absent))
    beyond = (balance.outside * known_in_target).dropna()
    beyond = beyond.drop(absent.index.get_level_values(0), errors="ignore")
    if outside := _outside_range(beyond, sizes):
        if beyond.max() > 0.5:  # every other warning would follow from this one
            return [outside]
        overlap.append(outside)
        known = known.drop(beyond.idxmax())
    if not overlap and any(_joint_overlap(scores, shares, sizes)):
        overlap += _joint_overlap(held_out(), shares, sizes)
    return [
        *overlap,
        *_spread_of_weights(pair, ratio, shares),
        *_means_left(pair, balance, known, sizes),
        *_distributions_left(pair, balance, known, sizes),
        *_codes(balance, sizes),
    ]


def cost_of_cap(pair: Pair, ratio: Array, capped: Array, cap: float) -> str:
    """Say in a sentence how capping the ratios changes the effective sample size and the balance."""
    size, capped_size = (effective_size(row_shares(pair, values).after) for values in (ratio, capped))
    difference, capped_difference = (mean_differences(pair, values)["after"].abs().max() for values in (ratio, capped))
    sizes = f"A cap of {cap:.3g} takes the effective sample size from {size:,.0f} to {capped_size:,.0f}"
    return f"{sizes}, and the largest standardised mean difference from {difference:.2f} to {capped_difference:.2f}."


def _sizes(pair: Pair, shares: RowShares) -> Sizes:
    """Return the effective sizes, counted in groups if there are any."""
    if groups := pair.sampling.groups:
        target, source = (np.unique(side, return_inverse=True)[1] for side in groups)
        shares = RowShares(
            numerator=np.asarray(np.bincount(target, shares.numerator), np.float64),
            before=np.asarray(np.bincount(source, shares.before), np.float64),
            after=np.asarray(np.bincount(source, shares.after), np.float64),
        )
    return Sizes(
        numerator=effective_size(shares.numerator),
        before=effective_size(shares.before),
        after=effective_size(shares.after),
        population=pair.population,
    )


def _known_shares(pair: Pair, codes: list[np.ndarray], shares: Array) -> "pd.Series[float]":
    """Return the share of one sample that has a value in each column."""
    return pd.Series([shares @ (column != MISSING) for column in codes], pair.names)


def _absent_values(pair: Pair, balance: Balance, known: "pd.Series[float]", sizes: Sizes) -> "pd.Series[float]":
    """Return the numerator's share of each value that the denominator lacks, where chance cannot explain that.

    Missing values are not reported here, since they are imputed with a note of their own.
    """
    shares = balance.shares
    is_missing = shares.index.isin([(column.name, column.missing_name) for column in pair.encoding.columns])
    of_all_rows = shares["numerator"] * known[shares.index.get_level_values(0)].to_numpy()
    absent = of_all_rows[(shares["before"] == 0) & ~is_missing]
    tests = len(shares) + sum(codes.shape[1] for codes in balance.codes.values())
    is_significant = sizes.chance_of_none(absent.to_numpy()) * tests < LEVEL
    return absent[(absent > 0.01) & is_significant].sort_values()[::-1]


def _absent_warnings(absent: "pd.Series[float]") -> Iterator[str]:
    for (column, value), share in zip(absent.index, absent.iloc[:_MOST_ABSENT], strict=False):
        found = f"in column {column!r}, the value {value!r} is {share:.0%} of the numerator"
        yield f"Poor overlap: {found} and absent from the denominator. {_NO_STAND_IN}"


def _outside_range(outside: "pd.Series[float]", sizes: Sizes) -> str | None:
    share = outside.max() if len(outside) else 0
    if share <= 0.05:
        return None
    ways = share * sizes.numerator + 1  # the number of ways to divide those rows between the two ends
    if sizes.chance_of_none(share) * ways * len(outside) >= LEVEL:
        return None
    where = f"lie outside the denominator's range in column {outside.idxmax()!r}"
    advice = "If the samples are bound to differ in it, as in the date of collection, name it in --exclude."
    return f"Poor overlap: {share:.0%} of the numerator's rows {where}. {_NO_STAND_IN} {advice}"


def _joint_overlap(scores: Sides, shares: RowShares, sizes: Sizes) -> Iterator[str]:
    """Warn if many numerator rows have a higher ratio than nearly every denominator row."""
    skipped = min(2, len(scores.denominator) // 100)
    top = np.sort(scores.denominator)[-1 - skipped]
    share = shares.numerator[scores.numerator > top].sum()
    count = round(share * sizes.numerator)
    chance = stats.binom.cdf(skipped, count + skipped, sizes.before / (sizes.numerator + sizes.before))
    if share > 0.1 and chance < LEVEL / 10:  # the folds' scores are not quite independent
        what = "hold a combination of values that the denominator all but lacks"
        yield f"Poor overlap: {share:.0%} of the numerator's rows {what}. {_NO_STAND_IN}"


def _spread_of_weights(pair: Pair, ratio: Array, shares: RowShares) -> Iterator[str]:
    if effective_size(shares.after) < 0.1 * effective_size(shares.before):
        warning = "Poor overlap: the effective sample size is under a tenth of the rows."
        if ratio.max() > _CAP:
            warning += f" {cost_of_cap(pair, ratio, ratio.clip(max=_CAP), _CAP)}"
        yield warning
    mean = shares.before @ ratio
    if not 0.5 < mean < 2:
        yield f"Poor overlap or a poor fit: the mean ratio is {mean:.3g}, and should be near 1."


def _means_left(pair: Pair, balance: Balance, known: "pd.Series[float]", sizes: Sizes) -> Iterator[str]:
    """Warn of means that differ by more than chance, in the columns whose share of ``known`` values is given."""
    owners = [column.name for column in pair.encoding.columns for _ in column.features]
    known_by_feature = known.clip(lower=1e-12).reindex(owners).to_numpy()
    inflation = pd.Series(known_by_feature**-0.5, balance.means.index)
    freedom = max(min(sizes.numerator, sizes.before) - 1, 1)
    critical = stats.t.isf(LEVEL / 2 / len(owners), freedom)
    by_chance = critical * sizes.error("before") * inflation

    after = balance.means["after"].abs()
    left = after[after > by_chance.clip(lower=0.25)]
    if len(left):
        by = f"by {left.max():.2f} standard deviations"
        yield f"Poor overlap or a poor fit: column {left.idxmax()!r} still differs {by} after weighting."

    before = balance.means["before"].abs()
    real = before[before > by_chance.clip(lower=0.1)]
    if len(real):
        worst = real.idxmax()
        if after[after.index == worst].max() > 0.75 * real.max():
            yield f"The weights barely reduce the difference in column {worst!r}. {_advice(pair)}"


def _distributions_left(pair: Pair, balance: Balance, known: "pd.Series[float]", sizes: Sizes) -> Iterator[str]:
    distances = balance.spreads["ks_after"]
    critical = stats.kstwobign.isf(LEVEL / max(len(distances), 1))
    by_chance = critical * sizes.error("after") / known.reindex(distances.index) ** 0.5
    far = distances[distances > by_chance.clip(lower=0.1)]
    if len(far):
        by = f"by a Kolmogorov-Smirnov distance of {far.max():.2f}"
        yield f"The distribution of column {far.idxmax()!r} still differs after weighting, {by}. {_advice(pair)}"


def _advice(pair: Pair) -> str:
    # No other method can do better than the target's own margins or cells.
    return "Merge its rare values, or add rows that have them." if pair.is_matched_directly else "Try another method."


def _codes(balance: Balance, sizes: Sizes) -> Iterator[str]:
    """Warn of integer columns that may be category codes, and that the weights left unbalanced.

    The sign of codes is that the difference between the samples keeps changing its sign from one value to the next.
    Between two samples of real counts, it does so only once or twice.
    """
    for name, (numerator, before, after) in balance.codes.items():
        pooled = np.average([numerator, before], axis=0, weights=[sizes.numerator, sizes.before])
        residuals = (numerator - before) / np.sqrt(pooled) / sizes.error("before")
        clear_signs = np.sign(residuals[np.abs(residuals) > 2])
        if np.count_nonzero(np.diff(clear_signs)) < 4:
            continue
        # Neighbouring steps are correlated, so the statistic has 1.5 times the variance of a chi-squared.
        roughness = np.square(np.diff(residuals)).sum() / 3
        freedom = (len(residuals) - 1) / 1.5
        is_significant = stats.chi2.sf(roughness, freedom) * len(balance.codes) < LEVEL
        gap_before = np.abs(numerator - before).sum()
        gap_after = np.abs(numerator - after).sum()
        if is_significant and gap_after > max(0.25 * gap_before, 0.05):
            yield f"The shares of the values of {name!r} still differ. If they are codes, name it in --categorical."
