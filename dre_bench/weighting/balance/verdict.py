"""The three lines that a report opens with."""

from collections.abc import Iterator

from dre_bench.common.sampling import effective_size
from dre_bench.protocol import Array
from dre_bench.weighting.balance import diagnostics
from dre_bench.weighting.balance.balance_text import BALANCED, listed
from dre_bench.weighting.balance.gap import Gap, can_find_gaps
from dre_bench.weighting.encoding import strata
from dre_bench.weighting.encoding.pair import Pair

UNWEIGHTED = "Nothing was weighted: every row has the same ratio, so any difference between the samples remains."


def is_flat(ratio: Array) -> bool:
    return bool(ratio.max() - ratio.min() < 1e-3 * ratio.max())


def verdict(
    pair: Pair, ratio: Array, balance: diagnostics.Balance, gap: Gap | None, *, target: str, source: str, warnings: int
) -> str:
    """Say which table was weighted to which, whether they now agree, and how many rows the weights are worth."""
    opening = f"Weighted {source} to the margins in {target}." if pair.margins else f"Weighted {source} to {target}."
    if pair.is_stratified:
        opening += f" {strata.summary(pair, ratio)}"
    if is_flat(ratio):
        opening += f" {UNWEIGHTED}"
    judgement = list(_judgement(pair, balance, gap))
    if warnings:
        judgement.append("Read the warnings below." if warnings > 1 else "Read the warning below.")
    size = effective_size(diagnostics.row_shares(pair, ratio).after)
    return "\n".join([opening, " ".join(judgement), f"Effective sample size: {size:,.0f} of {len(ratio):,} rows."])


def _judgement(pair: Pair, balance: diagnostics.Balance, gap: Gap | None) -> Iterator[str]:
    differences = diagnostics.by_column(pair, balance.means["after"]).sort_values(ascending=False)
    over = [f"{name!r} ({difference:.2f})" for name, difference in differences.items() if difference > BALANCED]
    if over:
        yield f"Not balanced: the mean differs by over {BALANCED} standard deviations in {listed(over)}."
    elif gap:
        yield f"Not balanced, though no column's mean differs by over {BALANCED} standard deviations."
    else:
        yield f"Balanced: no column's mean differs by over {BALANCED} standard deviations."
    if gap:
        columns = listed(list(map(repr, gap.columns)))
        yield f"A held-out classifier can still tell the weighted source from the target, by {columns}."
        shares = f"{gap.target_share:.1%} of the target, and {gap.source_share:.1%} of the weighted source"
        yield f"The rows that it marks are {shares}."
    elif can_find_gaps(pair):
        yield "A held-out classifier finds no other gap." if over else "A held-out classifier finds no gap either."
