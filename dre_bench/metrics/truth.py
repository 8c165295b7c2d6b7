"""Scores against the true ratio, on test rows, in float64."""

from functools import partial

import numpy as np

from dre_bench.common.holdout import floored
from dre_bench.metrics.weighting import relative_weights
from dre_bench.protocol import Metric, Outcome, RelativeDraw, Sides

_NUMERATOR, _DENOMINATOR = 0, 1
_AS_GOOD_AS_ZERO = -5.0  # a log ratio


def _truth(outcome: Outcome) -> Sides:
    if outcome.draw.true_log_ratio is None:
        raise ValueError("This metric needs the true ratio, and the dataset gives no true_log_ratio.")
    if isinstance(outcome.draw, RelativeDraw):
        raise ValueError("This metric needs the true ratio, and the dataset knows it only up to a factor.")
    return outcome.draw.true_log_ratio


def _ratio_error(side: int, power: int, outcome: Outcome) -> float:
    """Return the ratio's root mean square error on one sample, raised to ``power``.

    The largest ratio is factored out first, to avoid overflow.
    """
    estimate, truth = outcome.log_ratio[side], _truth(outcome)[side]
    largest = max(estimate.max(), truth.max(), 0.0)
    scaled = np.mean(np.square(np.exp(estimate - largest) - np.exp(truth - largest)))
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.exp(power * (largest + np.log(scaled) / 2)))


def _rescaled_mse(outcome: Outcome) -> float:
    """Return the mean squared error after dividing the estimate by its mean on the denominator's test rows."""
    estimate = relative_weights(outcome.log_ratio.denominator)
    truth = np.exp(_truth(outcome).denominator)
    return float(np.square(estimate - truth).mean())


def _log_error(sides: tuple[int, ...], outcome: Outcome) -> float:
    truth = _truth(outcome)
    return float(np.mean([np.abs(floored(outcome.log_ratio[side]) - floored(truth[side])).mean() for side in sides]))


def _clipped_log_error(outcome: Outcome) -> float:
    """Return the mean absolute error of log r over both samples, after raising estimate and truth to at least -5.

    Both samples count, so no single number scores well. The floor keeps rows whose ratio is practically 0 from
    deciding the score, and makes an estimate of exactly 0 as good there as any other small one.
    """
    errors = [
        np.abs(np.maximum(estimate, _AS_GOOD_AS_ZERO) - np.maximum(truth, _AS_GOOD_AS_ZERO)).mean()
        for estimate, truth in zip(outcome.log_ratio, _truth(outcome), strict=True)
    ]
    return float(np.mean(errors))


def _squared_log_error(outcome: Outcome) -> float:
    pairs = zip(outcome.log_ratio, _truth(outcome), strict=True)
    return float(np.mean([np.square(floored(estimate) - floored(truth)).mean() for estimate, truth in pairs]))


def _nmse(outcome: Outcome) -> float:
    """Return the mean squared error after scaling both ratios to sum to 1 over the denominator's rows.

    The score therefore shrinks with the square of the number of rows.
    """
    estimate, truth = map(relative_weights, (outcome.log_ratio.denominator, _truth(outcome).denominator))
    return float(np.square(estimate - truth).mean() / len(truth) ** 2)


def _plug_in_kl(outcome: Outcome) -> float:
    return float(floored(outcome.log_ratio.numerator).mean())


def _true_kl(outcome: Outcome) -> float:
    if outcome.draw.true_kl is not None:
        return outcome.draw.true_kl
    if outcome.draw.true_log_ratio is None:
        raise ValueError("This metric needs the truth, and the dataset gives neither true_kl nor true_log_ratio.")
    return float(_truth(outcome).numerator.mean())


def _information_error(outcome: Outcome) -> float:
    """Return the plug-in KL's distance from the exact divergence, as benchmarks of mutual information do."""
    return abs(_plug_in_kl(outcome) - _true_kl(outcome))


def _kl_error(outcome: Outcome) -> float:
    """Return the plug-in KL's distance from the mean true log ratio on the same rows.

    The rows' sampling error then cancels. Without true log ratios, the exact divergence is used.
    """
    if outcome.draw.true_log_ratio is None:
        return _information_error(outcome)
    return abs(_plug_in_kl(outcome) - float(_truth(outcome).numerator.mean()))


def _zero_share(outcome: Outcome) -> float:
    return float(np.isneginf(np.concatenate(outcome.log_ratio)).mean())


MSE = Metric("mse", "MSE on denominator rows", partial(_ratio_error, _DENOMINATOR, 2))
RESCALED_MSE = Metric(
    "rescaled_mse",
    "MSE after rescaling to a mean of 1",
    _rescaled_mse,
    about="The estimate is divided by its mean on the test rows, which no method sees, so this is a diagnostic.",
)
RMSE_DENOMINATOR = Metric("rmse_denominator", "RMSE on denominator rows", partial(_ratio_error, _DENOMINATOR, 1))
RMSE_NUMERATOR = Metric("rmse_numerator", "RMSE on numerator rows", partial(_ratio_error, _NUMERATOR, 1))
LOG_ERROR = Metric("log_error", "Mean absolute log-ratio error", partial(_log_error, (_NUMERATOR, _DENOMINATOR)))
LOG_ERROR_NUMERATOR = Metric(
    "log_error_numerator", "Log-ratio error on numerator rows", partial(_log_error, (_NUMERATOR,))
)
LOG_ERROR_DENOMINATOR = Metric(
    "log_error_denominator", "Log-ratio error on denominator rows", partial(_log_error, (_DENOMINATOR,))
)
CLIPPED_LOG_ERROR = Metric(
    "clipped_log_error",
    "Clipped log-ratio error",
    _clipped_log_error,
    about="It is the mean absolute error of log r over both samples, with every log ratio raised to at least -5.",
)
SQUARED_LOG_ERROR = Metric("squared_log_error", "Mean squared log-ratio error", _squared_log_error)
NMSE = Metric("nmse", "Normalised MSE on denominator rows", _nmse)
INFORMATION_ERROR = Metric("information_error", "Error of the estimated information (nats)", _information_error)
KL_ERROR = Metric("kl_error", "Absolute error of plug-in KL (nats)", _kl_error)
PLUG_IN_KL = Metric("plug_in_kl", "Plug-in KL (nats)", _plug_in_kl, better=None)
TRUE_KL = Metric("true_kl", "True KL (nats)", _true_kl, better=None)
ZERO_SHARE = Metric("zero_share", "Share of estimates that are exactly 0", _zero_share, better=None)
