from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dre_bench.common.cross_fitting import CrossFit, cross_fit, cross_fit_all, every_fold
from dre_bench.common.fitting import fit_each, log_ratios_of, reason_to_decline
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import subsample_with
from dre_bench.common.sampling import SIMPLE, Groups, Sampling
from dre_bench.methods.blend.candidates import (
    CANDIDATES,
    CHOICE_ROWS,
    CORRECTION,
    affordable,
    affordable_rows,
    rows_to_refit,
)
from dre_bench.methods.blend.correction import cross_fit_correction
from dre_bench.methods.blend.shares import blend, overlaps_well, share_of_first
from dre_bench.methods.shared.base import LogRatio, WeightedMethod, draw_seed
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.methods.shared.designed import EVERY_KIND
from dre_bench.protocol import Array, Count, Fitted, FoldCount, Sides, Traits


class _Choice(NamedTuple):
    """The chosen candidates' shares, ceilings and models, each by the candidate's name."""

    shares: dict[str, float]
    ceilings: dict[str, float]
    models: dict[str, list[Fitted]]  # one for each fold

    def plus(self, name: str, share: float, models: list[Fitted]) -> "_Choice":
        """Add a member that needs no ceiling."""
        return _Choice(self.shares | {name: share}, self.ceilings | {name: np.inf}, self.models | {name: models})

    def of_fold(self, fold: int) -> LogRatio:
        return self.model({name: [models[fold]] for name, models in self.models.items()})

    def model(self, models: dict[str, list[Fitted]]) -> LogRatio:
        """Blend these models of the chosen candidates, each under its candidate's ceiling."""
        members: list[tuple[float, Fitted]] = []
        for name, share in self.shares.items():
            for model in models[name]:
                bounded = LogRatio(Blend([(1.0, model)], ceiling=self.ceilings[name]))
                members.append((share / len(models[name]), bounded))
        blended = sum(share for name, share in self.shares.items() if name != CORRECTION)
        shares = {**self.shares, "constant": 1 - blended}
        details = {name: round(share, 3) for name, share in shares.items() if share > 5e-4}
        return LogRatio(Blend(members), details)


@dataclass(frozen=True, kw_only=True)
class Auto(WeightedMethod):
    """A blend of fast methods, chosen by cross-validated logistic loss; 1 everywhere if none helps."""

    folds: FoldCount = 4
    most_rows: Count = 1_000_000  # a side; larger samples are subsampled
    bounded: bool = True  # no ratio far above those of the numerator's own rows
    thrifty: bool = True  # lighten or leave out the candidates that would be slow on samples of this shape

    method_family = "blend"
    composite = True
    designed_on = EVERY_KIND
    revision = 2
    requires: ClassVar[tuple[str, ...]] = ("torch", "sklearn.ensemble", "sklearn.linear_model")

    @property
    def traits(self) -> Traits:
        return replace(Traits.read(self), cross_fits=type(self).fit is Auto.fit)

    @property
    def parts(self) -> list[Any]:
        return [candidate.method for candidate in CANDIDATES.values()]

    def candidates(self, samples: Sides, sampling: Sampling = SIMPLE) -> dict[str, Any]:
        methods = affordable(CANDIDATES, samples) if self.thrifty else dict(zip(CANDIDATES, self.parts, strict=True))
        return {name: method for name, method in methods.items() if not reason_to_decline(method, samples, sampling)}

    def fit(
        self,
        numerator: Array,
        denominator: Array,
        *,
        seed: int,
        sample_weights: Sides | None = None,
        groups: Groups | None = None,
        split: int | None = None,
    ) -> LogRatio:
        return self.fit_sampled(Sides(numerator, denominator), seed, Sampling(sample_weights, groups, split))

    def fit_sampled(self, samples: Sides, seed: int, sampling: Sampling) -> LogRatio:
        if min(map(len, samples)) < 2 * self.folds:
            raise ValueError(f"auto needs at least {2 * self.folds} rows a side.")
        scaler = self.scaler(samples)
        rng = np.random.default_rng(seed)
        is_large = self._is_large(samples)
        samples, sampling = subsample_with(samples, sampling, self._row_limit(samples), rng)
        fit = self._fit_to_many_rows if is_large else self.fit_scaled
        model = fit(scaler.both(samples), rng, sampling)
        return replace(model, scaler=scaler)

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        folds = Folds.up_to(samples, self.folds, rng, sampling)
        choice = self._choose(folds, rng)
        # Averaging the folds' own models steadies them, but some candidates gain more from seeing every row.
        refitted = {}
        for name, method in self.candidates(folds.samples, folds.sampling).items():
            if name in choice.shares and CANDIDATES[name].refit:
                build = partial(copy, method)
                refitted[name] = fit_each(build, [folds.samples], [draw_seed(rng)], samplings=[folds.sampling])
        return choice.model(choice.models | refitted)

    def cross_fit(self, folds: Folds, rng: np.random.Generator) -> CrossFit:
        """Cross-fit on the candidates' own folds, because cross-fitting them within each would multiply the cost."""
        if self.folds not in (Auto.folds, folds.count):  # unless those inner folds were asked for
            seeds = [draw_seed(rng) for _ in range(folds.count)]
            return cross_fit(partial(copy, self), every_fold(folds), seeds)
        thinned = folds.thinned(self._row_limit(folds.samples), rng)
        choose = self._choose_on_many_rows if self._is_large(folds.samples) else self._choose
        choice = choose(thinned, rng)
        done = CrossFit(models=[], held_out=[])
        for fold in range(folds.count):
            model = choice.of_fold(fold)
            done.models.append(model)
            done.held_out.append(Sides(*map(model.log_ratio, folds.inside(fold))))
        return done

    def _is_large(self, samples: Sides) -> bool:
        """Return whether there are more rows to use than those on which the candidates are chosen."""
        return min(max(map(len, samples)), self.most_rows) > CHOICE_ROWS

    def _row_limit(self, samples: Sides) -> int:
        """Return how many rows of each sample are used at all."""
        if not self._is_large(samples):
            return self._choice_rows(samples)
        return min(self.most_rows, rows_to_refit(samples.numerator.shape[1])) if self.thrifty else self.most_rows

    def _choice_rows(self, samples: Sides) -> int:
        most = min(self.most_rows, CHOICE_ROWS)
        return affordable_rows(samples.numerator.shape[1], most) if self.thrifty else most

    def _fit_to_many_rows(self, samples: Sides, rng: np.random.Generator, sampling: Sampling) -> LogRatio:
        choice = self._choose_on_many_rows(Folds.up_to(samples, self.folds, rng, sampling), rng)
        return choice.model(choice.models)

    def _choose(self, folds: Folds, rng: np.random.Generator) -> _Choice:
        seeds = [draw_seed(rng) for _ in range(folds.count)]
        fits = cross_fit_all(self.candidates(folds.samples, folds.sampling), folds, seeds)
        return self._blended(fits, folds)

    def _choose_on_many_rows(self, folds: Folds, rng: np.random.Generator) -> _Choice:
        """Choose on a subsample, fit the chosen again on all the rows that each can afford, and correct their blend."""
        few = folds.thinned(self._choice_rows(folds.samples), rng)
        methods = self.candidates(few.samples, few.sampling)
        methods.pop("boosting", None)  # more patient trees come later
        seeds = [draw_seed(rng) for _ in range(folds.count)]
        first = self._blended(cross_fit_all(methods, few, seeds), few)
        fits = {}
        for name, models in first.models.items():
            candidate = CANDIDATES[name]
            own = folds.thinned(candidate.rows_to_refit(folds.samples), rng) if self.thrifty else folds
            if sum(map(len, own.samples)) > sum(map(len, few.samples)):
                method = replace(methods[name], **candidate.on_many_rows)
                models = cross_fit_all({name: method}, own, seeds)[name].models
            scores = [log_ratios_of(model, folds.inside(fold)) for fold, model in enumerate(models)]
            fits[name] = CrossFit(models, scores)
        return self._with_trees(self._blended(fits, folds), fits, folds)

    def _with_trees(self, smooth: _Choice, fits: dict[str, CrossFit], folds: Folds) -> _Choice:
        """Add trees for what the blend has missed. They cannot undo its noise, so trees alone get a share too."""
        nothing = Sides(*(np.zeros(len(side)) for side in folds.samples))
        blended = nothing
        for name, share in smooth.shares.items():
            scores = folds.join(fits[name].held_out)
            blended = Sides(
                *(x + share * y.clip(max=smooth.ceilings[name]) for x, y in zip(blended, scores, strict=True))
            )
        correction = cross_fit_correction(folds, blended)
        if correction is None:
            return smooth
        corrected = smooth.plus(CORRECTION, 1.0, correction.models)
        alone = cross_fit_correction(folds, nothing) if smooth.shares else None
        if alone is None:
            return corrected
        corrected_scores = Sides(*map(np.add, blended, folds.join(correction.held_out)))
        share = share_of_first(corrected_scores, folds.join(alone.held_out), folds.sampling)
        scaled = corrected._replace(shares={name: share * own for name, own in corrected.shares.items()})
        return scaled.plus("boosting", 1 - share, alone.models)

    def _blended(self, fits: dict[str, CrossFit], folds: Folds) -> _Choice:
        groups = folds.sampling.groups[0] if folds.sampling.groups else None
        held_out = {}
        ceilings = {}
        for name, fit in fits.items():
            scores = folds.join(fit.held_out)
            if np.isfinite(np.hstack(scores)).all():
                # Each candidate is judged with its ceiling, or one wild row would rule out the best of them.
                ceilings[name] = ceiling_of(scores.numerator, groups) if self.bounded else np.inf
                held_out[name] = Sides(*(side.clip(max=ceilings[name]) for side in scores))
        shares = blend(held_out, folds.sampling, stretch=True)
        if sum(shares.values()) > 1:
            modest = blend(held_out, folds.sampling)
            if not overlaps_well(held_out, modest, folds.sampling):
                shares = modest
        return _Choice(shares, ceilings, {name: fits[name].models for name in shares})
