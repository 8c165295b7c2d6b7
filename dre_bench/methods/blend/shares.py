"""The weights, or shares, with which `auto` sums its candidates' log ratios, chosen by held-out logistic loss."""

import numpy as np

from dre_bench.common.holdout import improvement, logistic_losses, mean_and_error
from dre_bench.common.sampling import SIMPLE, Sampling, effective_size
from dre_bench.protocol import Array, Sides

_MOST_STRETCH = 1.5  # penalties and early stopping leave most candidates too flat
_LEAST_EFFECTIVE = 0.2  # of the rows
_SEPARABLE = 0.05  # under this loss any stretch lowers it, right or not


def blend(held_out: dict[str, Sides], sampling: Sampling = SIMPLE, *, stretch: bool = False) -> dict[str, float]:
    """Return the chosen candidates' shares, found by forward selection on their held-out log ratios.

    Starting from a constant ratio, it adds the best candidate for as long as that lowers the loss by a standard error.
    The shares sum to at most 1, or with ``stretch`` to at most 1.5 unless the samples are nearly separable.
    """
    if not held_out:
        return {}
    least_loss = min(mean_and_error(logistic_losses(sides), sampling)[0] for sides in held_out.values())
    most = _MOST_STRETCH if stretch and least_loss > _SEPARABLE else 1
    shares: dict[str, float] = {}
    any_candidate = next(iter(held_out.values()))
    constant = Sides(*map(np.zeros_like, any_candidate))
    losses = logistic_losses(constant)
    while len(shares) < len(held_out):
        options = [_best_mix(held_out, [*shares, name], most, sampling) for name in held_out if name not in shares]
        wider_shares, wider_losses = min(options, key=lambda option: mean_and_error(option[1], sampling))
        gain, error = improvement(losses, wider_losses, sampling)
        if gain <= error:
            break
        shares, losses = wider_shares, wider_losses
    return {name: share for name, share in shares.items() if share > 1e-6}


def share_of_first(first: Sides, second: Sides, sampling: Sampling) -> float:
    """Return the share of the first in the mix of two held-out log ratios that has the lowest loss."""

    def loss(share: float) -> float:
        mix = Sides(*(share * own + (1 - share) * other for own, other in zip(first, second, strict=True)))
        return mean_and_error(logistic_losses(mix), sampling)[0]

    return float(min(np.linspace(0, 1, 11), key=loss))


def overlaps_well(held_out: dict[str, Sides], shares: dict[str, float], sampling: Sampling) -> bool:
    """Return whether the blend's weights keep over a fifth of the denominator's effective sample size.

    If they do not, shares that sum to more than 1 would put still more weight on a few rows, and the held-out loss has
    too few rows there to notice.
    """
    if not shares:
        return True
    log_ratio = np.sum([share * held_out[name].denominator for name, share in shares.items()], 0)
    any_candidate = next(iter(held_out.values()))
    before = sampling.shares(any_candidate).denominator
    after = before * np.exp(log_ratio - log_ratio.max())
    return effective_size(after) > _LEAST_EFFECTIVE * effective_size(before)


def _best_mix(
    held_out: dict[str, Sides], names: list[str], most: float, sampling: Sampling
) -> tuple[dict[str, float], Sides]:
    """Return the shares of the named candidates that minimise the held-out loss, and each row's loss.

    The shares are non-negative and sum to at most ``most``. A sum under 1 shrinks the ratio toward a constant.
    """
    from scipy.optimize import LinearConstraint, minimize
    from scipy.special import expit

    numerator = np.array([held_out[name].numerator for name in names])
    denominator = np.array([held_out[name].denominator for name in names])
    rows = sampling.shares(held_out[names[0]])

    def losses(shares: Array) -> Sides:
        return logistic_losses(Sides(shares @ numerator, shares @ denominator))

    def objective(shares: Array) -> tuple[float, Array]:
        loss = sum(row @ side for row, side in zip(rows, losses(shares), strict=True)) / 2
        rising = denominator * expit(shares @ denominator)
        falling = numerator * expit(-shares @ numerator)
        gradient = (rising @ rows.denominator - falling @ rows.numerator) / 2
        return float(loss), gradient

    shares = minimize(
        objective,
        np.full(len(names), 1 / len(names)),
        jac=True,
        method="SLSQP",
        bounds=[(0, most)] * len(names),
        constraints=LinearConstraint(np.ones((1, len(names))), lb=0, ub=most),
        tol=1e-9,
    ).x
    return dict(zip(names, shares.tolist(), strict=True)), losses(shares)
