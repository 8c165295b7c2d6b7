"""Scores of what the denominator's ratios are used for: finding outliers, and weighting a mean or a regression."""

import numpy as np

from dre_bench.protocol import Array, Metric, Outcome, Sides


def relative_weights(log_ratio: Array) -> Array:
    """Convert log ratios to weights with a mean of 1, without overflow."""
    if np.isneginf(log_ratio).all():
        raise ValueError("Every importance weight is 0, so no row counts.")
    weights: Array = np.exp(log_ratio - log_ratio.max())
    return weights / float(weights.mean())


def _labels(outcome: Outcome) -> Sides:
    if outcome.draw.labels is None:
        raise ValueError("This metric needs labels, and the dataset gives none.")
    return outcome.draw.labels


def _outlier_auc(outcome: Outcome) -> float:
    """Return the probability that an outlier's ratio is below an inlier's. Ties count half."""
    labels, log_ratio = _labels(outcome).denominator, outcome.log_ratio.denominator
    if set(np.unique(labels)) != {0, 1}:
        raise ValueError("This metric needs denominator rows labelled 1 for outliers and 0 for inliers, some of each.")
    outliers = np.sort(log_ratio[labels == 1])
    below, not_above = (np.searchsorted(outliers, log_ratio[labels == 0], side) for side in ("left", "right"))
    return float((below + not_above).mean() / (2 * len(outliers)))


def _target_mse(outcome: Outcome) -> float:
    """Fit a linear model to the weighted denominator rows, and test it on the numerator's."""
    labels, weights = _labels(outcome), relative_weights(outcome.log_ratio.denominator)
    target, source = outcome.draw.test
    # Centred, so that where the weights leave a slope undetermined it is 0 whatever the origin.
    center, level = (np.average(values, axis=0, weights=weights) for values in (source, labels.denominator))
    root = np.sqrt(weights)
    slopes = np.linalg.lstsq(root[:, None] * (source - center), root * (labels.denominator - level))[0]
    return float(np.square(level + (target - center) @ slopes - labels.numerator).mean())


def _mean_gaps(outcome: Outcome) -> Array:
    """Return the denominator's weighted mean less the numerator's mean, for each column of labels."""
    target, source = _labels(outcome)
    return np.asarray(np.average(source, 0, relative_weights(outcome.log_ratio.denominator)) - target.mean(0))


def _value_bias(outcome: Outcome) -> float:
    return float(_mean_gaps(outcome).mean())


def _value_error(outcome: Outcome) -> float:
    """Return the absolute error of the self-normalised importance-weighted estimate (SNIPW) of a policy's value."""
    return float(np.abs(_mean_gaps(outcome)).mean())


def _mean_error(outcome: Outcome) -> float:
    """Return the mean absolute error of the labels' weighted means, in the denominator's standard deviations."""
    spread = _labels(outcome).denominator.std(0)
    return float(np.mean(np.abs(_mean_gaps(outcome)) / np.where(spread > 0, spread, 1)))


VALUE_ERROR = Metric(
    "value_error",
    "Error of the estimated policy value",
    _value_error,
    about="It is the distance from the weighted mean of the logged rewards to the exact value of the policy.",
)
VALUE_BIAS = Metric("value_bias", "Estimated less true policy value", _value_bias, better=None)
MEAN_ERROR = Metric(
    "mean_error",
    "Error of weighted means (standard deviations)",
    _mean_error,
    about="It is the distance from the weighted mean of an outcome to the target mean, in standard deviations.",
)
OUTLIER_AUC = Metric("outlier_auc", "AUC of low ratios for outliers", _outlier_auc, "higher")
TARGET_MSE = Metric("target_mse", "Target MSE of weighted least squares", _target_mse)
