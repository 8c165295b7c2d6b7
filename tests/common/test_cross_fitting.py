"""Folds, groups, and the one route by which methods are fitted."""

import numpy as np
from hypothesis import given, strategies as st

from dre_bench import Sides
from dre_bench.common.cross_fitting import cross_fit, every_fold
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Sampling
from dre_bench.methods.gan import GAN


@given(seed=st.integers(0, 1000), count=st.integers(2, 5), shared=st.integers(0, 5))
def test_a_group_stays_in_one_fold_and_every_fold_has_both_samples(seed, count, shared):
    rng = np.random.default_rng(seed)
    groups = tuple(np.repeat(np.arange(5) + start, rng.integers(1, 9, 5)) for start in (0, 5 - shared))
    for train, test in Folds(Sides(*groups), count, rng, Sampling(groups=groups)):
        assert min(map(len, test)) > 0
        assert not set(np.concatenate(train)) & set(np.concatenate(test))


def test_folds_share_a_stack_and_each_model_scores_the_rows_that_it_never_saw(pair):
    stacks = []

    class Counted(GAN):
        def fit_many(self, samples, seeds, device):
            stacks.append(len(samples))
            return super().fit_many(samples, seeds, device)

    folds = Folds(pair, 4, np.random.default_rng(0))
    fit = cross_fit(lambda: Counted(epochs=2), every_fold(folds), range(4))
    assert stacks == [4]
    for fold, (train, test) in enumerate(folds):
        alone = GAN(epochs=2).fit(*train, seed=fold).log_ratio(test.denominator)
        np.testing.assert_allclose(folds.join(fit.held_out).denominator[folds.numbers[1] == fold], alone, atol=1e-5)
        np.testing.assert_allclose(fit.models[fold].log_ratio(test.denominator), alone, atol=1e-5)
