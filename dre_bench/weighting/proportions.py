"""The confidence interval of a weighted share, among rows that may be grouped.

Korn and Graubard's interval is Clopper and Pearson's, for the sample size that would give the share's variance. But a
few events say little of that variance: one event looks like no clustering at all, and would narrow the interval. So,
as in Fay and Feuer's interval for weighted rates, the upper limit counts one more group, which the sample might have
missed. For independent rows of equal weight, the result is exactly Clopper and Pearson's interval.
"""

import numpy as np
from scipy import stats

from dre_bench.common.sampling import effective_size
from dre_bench.protocol import Array

# The unseen group's lead over the share is halved once the events would fill this many groups. If it fell much
# faster, that would outweigh the events themselves, and one more of them could lower the limit.
_MANY_GROUPS = 10


def share_interval(answers: Array, weights: Array, groups: np.ndarray) -> tuple[float, float]:
    """Return the 95% interval for the share of 1s among ``answers``. The ``weights`` sum to 1."""
    _, numbers = np.unique(groups, return_inverse=True)
    masses = np.asarray(np.bincount(numbers, weights), np.float64)
    events = np.bincount(numbers, weights * answers)
    has_mass = masses > 0
    masses = masses[has_mass]
    shares = events[has_mass] / masses
    rows = effective_size(weights)
    return 1 - _upper_limit(1 - shares, masses, rows), _upper_limit(shares, masses, rows)


def _upper_limit(shares: Array, masses: Array, rows: float) -> float:
    """Return the upper limit, from each group's share of events and its mass, and the effective number of rows."""
    if shares.min() == 1:
        return 1.0
    units = effective_size(masses)
    seen = masses @ shares
    # While events are few, the unseen group is all events. It is never below the highest group that was seen.
    lead = (1 - seen) / (1 + (seen * units / _MANY_GROUPS) ** 2)
    shares = np.append(shares, max(seen + lead, shares.max()))
    masses = np.append(masses, 1 / units)
    masses /= masses.sum()

    mean = masses @ shares
    variance = np.square(masses * (shares - mean)).sum()
    if not 0 < variance < mean * (1 - mean):  # the rows without an event weigh next to nothing
        return 1.0
    size = min(mean * (1 - mean) / variance, rows + 1)
    return float(stats.beta.ppf(0.975, mean * size, (1 - mean) * size))
