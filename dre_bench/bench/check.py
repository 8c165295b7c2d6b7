"""Checking that a method follows the protocol. Each check returns what is wrong and how to mend it, or None."""

import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from dre_bench.common.errors import describe
from dre_bench.common.fitting import fit_each, reason_to_decline
from dre_bench.common.sampling import Sampling, shuffled_apart
from dre_bench.common.threads import one_thread
from dre_bench.plugins.components import resolve
from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import Array, Sides, Traits

_NEED_SEEDING = ("leaked state", "stacks")  # they compare fits
_ESSENTIAL = ("fit", "shape", "finite")  # once one of these fails, nothing later would mean anything


def check(method: Any, *, paired: bool = False, verbose: bool = False) -> dict[str, str]:
    """Fit a method to small synthetic samples, and report where it breaks the protocol.

    The checks cover the ratio's shape, sign, direction and scale, seeding, state that leaks between fits or between
    the trials of a stack, changes to the input arrays, and samples of unequal size. They do not measure accuracy.

    Parameters
    ----------
    method : str, class or object
        Anything that ``make_method`` takes.
    paired : bool, default False
        Check it on paired data, as for mutual information. This is automatic if it declines unpaired samples.
    verbose : bool, default False
        Print each check's name to standard error as it begins.

    Returns
    -------
    dict of str to str
        For each check that failed, its name and advice on how to mend the method. Empty if all passed.
    """
    build = resolve("method", as_spec(method)).build
    subject = _Subject(build, paired)
    with suppress(Exception):  # the first check reports it
        if reason_to_decline(build(), subject.samples, subject.sampling):
            subject = _Subject(build, paired=True)
    findings = {}
    for title, examine in _in_turn(verbose):
        if title in _NEED_SEEDING and "seeding" in findings:
            continue
        try:
            with one_thread():
                finding = examine(subject)
        except (Exception, SystemExit) as error:
            finding = f"It raised {describe(error)}."
        if finding:
            findings[title] = finding
            if title in _ESSENTIAL:
                break
    return findings


def _in_turn(verbose: bool) -> Iterator[tuple[str, Callable[["_Subject"], str | None]]]:
    for number, (title, examine) in enumerate(_CHECKS.items(), 1):
        if verbose:
            print(f"Checking {title} ({number} of {len(_CHECKS)})", file=sys.stderr, flush=True)
        yield title, examine


class _Subject:
    """The method under test, with its samples: N((1, 0), I) over N(0, I), or one column paired with two."""

    def __init__(self, build: Callable[[], Any], paired: bool) -> None:
        self.build = build
        self.sampling = Sampling(split=1 if paired else None)
        self.fitted: Any = None
        rng = np.random.default_rng(0)
        if paired:
            # Only the first two columns are related, so that a guess of where they part cannot pass.
            covariance = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
            joint = rng.multivariate_normal(np.zeros(3), covariance, size=400)
            self.samples = Sides(joint, shuffled_apart(joint, 1, rng))
            self.query = rng.normal(size=(101, 3))
            self.is_likely = np.abs(self.query[:, 0] - self.query[:, 1]) < 0.8
        else:
            numerator = rng.normal([1, 0], size=(400, 2))
            denominator = rng.normal(size=(400, 2))
            self.samples = Sides(numerator, denominator)
            self.query = rng.normal([0.5, 0], size=(101, 2))
            self.is_likely = self.query[:, 0] > 0.5

    @property
    def keywords(self) -> dict[str, Any]:
        traits = Traits.of(self.build())
        return self.sampling.keywords(traits.keywords)

    def fit(self, numerator_rows: int = 400, denominator_rows: int = 400) -> Any:
        numerator = self.samples.numerator[:numerator_rows].copy()
        denominator = self.samples.denominator[:denominator_rows].copy()
        return self.fit_on(Sides(numerator, denominator))

    def fit_on(self, samples: Sides) -> Any:
        """Fit the method in the same way as a run does."""
        return fit_each(self.build, [samples], seeds=[1], samplings=[self.sampling])[0]

    def ratio(self, rows: Array | None = None, fitted: Any = None) -> Array:
        model = self.fitted if fitted is None else fitted
        query = self.query if rows is None else rows
        return np.asarray(model.ratio(query.copy()), dtype=np.float64)


def _fit(subject: _Subject) -> str | None:
    subject.fitted = subject.fit()  # which raises if it goes wrong
    return None


def _shape(subject: _Subject) -> str | None:
    for rows in (len(subject.query), 1):
        shape = subject.ratio(subject.query[:rows]).shape
        if shape != (rows,):
            return f"ratio gave shape {shape} for {rows} rows. Return one value per row of x, flat: ({rows},)."
    return None


def _finite(subject: _Subject) -> str | None:
    if not np.isfinite(subject.ratio()).all():
        return "ratio gave NaN or infinity on ordinary rows. Look for a division by 0, or an overflow."
    return None


def _sign(subject: _Subject) -> str | None:
    near_and_far = np.vstack([subject.query, 3 * subject.query])
    if (subject.ratio(near_and_far) < 0).any():
        return "ratio gave negative values. Clip them at 0; if they are log ratios, return their exp."
    return None


def _direction(subject: _Subject) -> str | None:
    ratio = subject.ratio()
    where_likely = ratio[subject.is_likely].mean()
    elsewhere = ratio[~subject.is_likely].mean()
    if where_likely > 1.1 * elsewhere:
        return None
    if subject.sampling.split:
        return (
            "The ratio is not larger on rows that belong together. Give fit the keyword split=None, and take the "
            "columns before it as the first variable. A model that is linear in the columns cannot see pairs."
        )
    return (
        "The ratio is not larger where the numerator is denser. It must estimate numerator / denominator, and fit "
        "gets the numerator first: are they swapped? If it is meant for paired data, check it with --paired."
    )


def _scale(subject: _Subject) -> str | None:
    mean = subject.ratio(subject.samples.denominator).mean()
    if not 1 / 3 < mean < 3:
        return f"The mean ratio on the denominator is {mean:.3g}. Scale it to a mean, not a sum, of about 1."
    return None


def _log_ratio(subject: _Subject) -> str | None:
    if hasattr(subject.fitted, "log_ratio"):
        logs = np.asarray(subject.fitted.log_ratio(subject.query.copy()))
        if logs.shape != (len(subject.query),) or not _close(np.exp(logs), subject.ratio()):
            return "log_ratio is not the logarithm of ratio. Compute one from the other, or remove log_ratio."
    return None


def _other_rows(subject: _Subject) -> str | None:
    whole = subject.ratio()
    for part in (slice(0, 1), slice(3, 10), slice(None, None, -1)):
        alone = subject.ratio(subject.query[part])
        if not _close(alone, whole[part]):
            return "A row's ratio depends on the other query rows. Fix any scaling or normalising constant in fit."
    return None


def _seeding(subject: _Subject) -> str | None:
    def global_state() -> bytes:
        torch_state = None
        if "torch" in sys.modules:
            torch_state = sys.modules["torch"].get_rng_state().numpy()
        return pickle.dumps((np.random.get_state(), random.getstate(), torch_state))  # noqa: NPY002

    first = subject.ratio()
    state_before = global_state()
    second = subject.ratio(fitted=subject.fit())
    if not _close(second, first):
        return (
            "Two fits with one seed differ. Draw everything from np.random.default_rng(seed), and keep nothing "
            "in the class or the module between fits."
        )
    if global_state() != state_before:
        return "fit changed the global random state. Use np.random.default_rng(seed), or restore the state."
    return None


def _stacks(subject: _Subject) -> str | None:
    """Check that a trial does not depend on the others in its stack, and that ``fit`` agrees with ``fit_many``.

    The stacks that are compared have one shape, because another would round differently and training magnifies that.
    """
    if not Traits.of(subject.build()).stacks:
        return None
    numerator, denominator = subject.samples

    def middle_trial(other: Sides, seed: int) -> Array:
        stack = [_copied(pair) for pair in (other, subject.samples, other)]
        models = subject.build().fit_many(stack, [seed, 1, seed], "cpu", **subject.keywords)
        if len(models) != len(stack):
            raise ValueError(f"fit_many returned {len(models)} models for {len(stack)} pairs of samples.")
        return subject.ratio(fitted=models[1])

    among_others = middle_trial(Sides(3 * denominator, numerator), seed=2)
    among_copies = middle_trial(subject.samples, seed=1)
    if not _close(among_copies, among_others, tolerance=2e-2):
        return (
            "A trial's ratio depends on the other trials of its stack. Reduce over the batch alone, as .mean(-1) "
            "does, and keep state for each trial apart."
        )
    alone = subject.build().fit(numerator.copy(), denominator.copy(), seed=1, **subject.keywords)
    if not _close(subject.ratio(fitted=alone), subject.ratio(), tolerance=2e-2):
        return "fit and fit_many give different ratios for the same rows and seed. Write one in terms of the other."
    return None


def _reuse(subject: _Subject) -> str | None:
    method = subject.build()
    swapped = Sides(subject.samples.denominator, subject.samples.numerator)
    for samples in (swapped, subject.samples):
        again = fit_each(lambda: method, [_copied(samples)], seeds=[1], samplings=[subject.sampling])[0]
    if not _close(subject.ratio(fitted=again), subject.ratio()):
        return "A fit depends on the one before it. Start every fit afresh; a loss keeps state in initial_state."
    return None


def _inputs(subject: _Subject) -> str | None:
    originals = (*subject.samples, subject.query)
    copies = [array.copy() for array in originals]
    numerator, denominator, query = copies
    fitted = subject.fit_on(Sides(numerator, denominator))
    fitted.ratio(query)
    if not all(map(np.array_equal, copies, originals)):
        return "fit or ratio changed an array that it was given. Write x = x - mean, not x -= mean."
    return None


def _unequal_sizes(subject: _Subject) -> str | None:
    fitted_on_more = subject.fit(numerator_rows=400, denominator_rows=130)
    fitted_on_fewer = subject.fit(numerator_rows=130, denominator_rows=400)
    more = subject.ratio(subject.samples.denominator, fitted=fitted_on_more).mean()
    fewer = subject.ratio(subject.samples.denominator, fitted=fitted_on_fewer).mean()
    if not fewer / 3 < more < 3 * fewer:
        return (
            f"The mean ratio moves from {fewer:.3g} to {more:.3g} with the sample sizes. Use means, not sums; "
            "divide a classifier's odds by len(numerator) / len(denominator)."
        )
    return None


def _copied(samples: Sides) -> Sides:
    return Sides(np.copy(samples.numerator), np.copy(samples.denominator))


def _close(first: Array, second: Array, tolerance: float = 1e-4) -> bool:
    rounding = 1e-6 * np.abs(second).max()  # room for float32
    return bool(np.allclose(first, second, rtol=tolerance, atol=rounding))


_CHECKS: dict[str, Callable[[_Subject], str | None]] = {
    "fit": _fit,
    "shape": _shape,
    "finite": _finite,
    "sign": _sign,
    "direction": _direction,
    "scale": _scale,
    "log ratio": _log_ratio,
    "other rows": _other_rows,
    "seeding": _seeding,
    "leaked state": _reuse,
    "stacks": _stacks,
    "inputs": _inputs,
    "unequal sizes": _unequal_sizes,
}
