"""The truth of core's datasets that are far from Gaussian. The references start from the rows that a method sees."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import fft, integrate, special, stats

from dre_bench import InputError, make_dataset

TABLES = ["diamonds", "txhousing", "fair"]


def counts(x):
    """The total is negative binomial, and is shared out as a multinomial."""

    def log_chance(means, shape):
        total = x.sum(1)
        of_total = stats.nbinom(shape, shape / (shape + sum(means))).logpmf(total)
        return of_total + stats.multinomial(total, np.divide(means, sum(means))).logpmf(x)

    return log_chance([0.9, 0.6, 3.2, 4, 10.4, 14.4], 5) - log_chance([0.5, 1, 2, 4, 8, 16], 2)


def markov(x):
    percents = [[40, 40, 10, 10], [30, 25, 35, 10], [35, 10, 25, 30], [50, 15, 15, 20]]
    indicators = x.reshape(len(x), 8, 4)
    assert (indicators.sum(2) == 1).all()
    return [
        sum(np.log(percents[old][new] / (40 if old == new else 20)) for old, new in itertools.pairwise(states))
        for states in indicators.argmax(2)
    ]


def categories(x):
    def weight(a, b, c, d, e, f):
        return np.exp(-(a + b + c + d + e + f) / 4 + 0.7 * (b == c) + 0.5 * (d == e))

    def tilt(a, b, c, d, e, f):
        effects = [c == 1, e == 2, f == 0, b == d, a == 0 and f > 2, (a + d) % 2 == 0, a == 1 and c == 0 and e < 2]
        return np.dot(effects, [0.5, -0.7, 0.4, 1, -1, 0.8, 1.2])

    cells = list(itertools.product(*map(range, (2, 3, 3, 4, 5, 6))))
    mean_tilt = np.average([np.exp(tilt(*cell)) for cell in cells], weights=[weight(*cell) for cell in cells])
    levels = [block.argmax(1) for block in np.hsplit(x, [2, 5, 8, 12, 17])]
    return [tilt(*cell) - np.log(mean_tilt) for cell in zip(*levels, strict=True)]


def word_counts(x):
    """A document's length has the same law in both samples, so only its words count."""

    def log_chance(shares, favour):
        by_topic = []
        for topic in range(6):
            weights = 1 / np.arange(10, 310)
            weights[topic::6] *= 4
            weights[::7] *= favour
            by_topic.append(stats.multinomial(x.sum(1), weights / weights.sum()).logpmf(x))
        return special.logsumexp(np.transpose(by_topic), axis=1, b=shares)

    shares = [0.3, 0.25, 0.2, 0.12, 0.08, 0.05]
    return log_chance(shares[::-1], 1.5) - log_chance(shares, 1)


def mixed_columns(x):
    def group(paying, amount, wait, yes, score):
        of_amount = np.where(x[:, 0] == 0, 1 - paying, paying * stats.expon.pdf(x[:, 0], scale=amount))
        of_wait = np.where(x[:, 1] == 2, stats.expon.sf(2, scale=wait), stats.expon.pdf(x[:, 1], scale=wait))
        of_score = stats.logistic.cdf(x[:, 3] + 0.5, score) - stats.logistic.cdf(x[:, 3] - 0.5, score)
        return of_amount * of_wait * stats.bernoulli.pmf(x[:, 2], yes) * of_score

    numerator = 0.45 * group(0.2, 3, 0.5, 0.6, 0) + 0.55 * group(0.45, 8, 3, 0.4, 4)
    return np.log(numerator / (0.65 * group(0.1, 2, 1, 0.25, 0) + 0.35 * group(0.25, 4, 2, 0.7, 3)))


def bounded(x):
    return stats.beta([3, 2.5, 1], [1, 2.5, 1]).logpdf(x).sum(1)


def lopsided(x):
    return (stats.gamma([5, 3, 6, 3], scale=[1, 0.6, 0.5, 1]).logpdf(x) - stats.gamma(3).logpdf(x)).sum(1)


def few_differ(x):
    return (stats.laplace([1.2, -1.2, 0], [1, 1, 0.5]).logpdf(x[:, :3]) - stats.laplace.logpdf(x[:, :3])).sum(1)


def torus(x):
    upright = fft.idct(x, type=4, norm="ortho")
    first, second = np.arctan2(upright[:, 2:4], upright[:, :2]).T
    return stats.vonmises.logpdf(first, 1) + stats.vonmises.logpdf(second, 1.5, 2 * first) + 2 * np.log(2 * np.pi)


def checkerboard(x):
    is_dark = (np.sin(np.pi * x).prod(1) > 0) & (np.abs(x).max(1) < 2)
    return np.where(is_dark, -np.log(8) - stats.norm.logpdf(x).sum(1), -np.inf)


def bump(x):
    numerator = 0.25 * stats.gamma.pdf(x, 1600, scale=1 / 800) + 0.75 * stats.expon.pdf(x, scale=0.5)
    return np.log(numerator / stats.expon.pdf(x))[:, 0]


REFERENCES = {
    reference.__name__: reference
    for reference in (
        *(counts, markov, categories, word_counts, mixed_columns),
        *(bounded, lopsided, few_differ, torus, checkerboard, bump),
    )
}


def assert_change_of_measure(truth):
    """Where r is in some range, the numerator's share of rows is the denominator's mean of r."""
    numerator, denominator = truth
    edges = [-np.inf, *np.quantile(numerator, [0.2, 0.4, 0.6, 0.8, 0.95]) + 1e-9]
    for low, high in itertools.pairwise(edges):
        inside = (low < numerator) & (numerator <= high)
        weighted = np.exp(denominator) * ((low < denominator) & (denominator <= high))
        assert abs(inside.mean() - weighted.mean()) <= 4 * np.hypot(stats.sem(inside), stats.sem(weighted))


@pytest.mark.parametrize("name", REFERENCES)
def test_the_truth_is_that_of_an_independent_computation(name):
    draw = make_dataset(name, rows=2, test_rows=200).draw(seed=0, trial=0)
    expected = REFERENCES[name](np.concatenate(draw.test))
    np.testing.assert_allclose(np.concatenate(draw.true_log_ratio), expected, atol=1e-8)


@pytest.mark.parametrize("name", REFERENCES)
def test_the_rows_are_drawn_as_the_truth_says(name):
    rows = 5000 if name == "word_counts" else 40_000
    assert_change_of_measure(make_dataset(name, rows=2, test_rows=rows).draw(seed=0, trial=0).true_log_ratio)


def test_the_counts_are_poisson_with_a_shared_gamma_factor():
    law = make_dataset("counts").distributions()[1]
    row = np.array([0.0, 2, 1, 7, 9, 12])
    chance, _ = integrate.quad(
        lambda factor: stats.poisson.pmf(row, factor * law.means).prod() * stats.gamma.pdf(factor, 2, scale=0.5), 0, 5
    )
    assert law.log_density(row[None]) == pytest.approx(np.log(chance), abs=1e-4)


@given(length=st.integers(1, 5))
def test_the_chances_of_all_sequences_sum_to_one(length):
    sequences = np.array(list(itertools.product(range(4), repeat=length)), float)
    for chain in make_dataset("markov", length=length).distributions():
        assert np.exp(chain.log_density(sequences)).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", REFERENCES)
def test_the_limit_on_size_counts_the_columns_that_are_drawn(name):
    dataset = make_dataset(name, rows=2, test_rows=2)
    draw = dataset.draw(seed=0, trial=0)
    assert np.concatenate([*draw.train, *draw.test]).shape == (dataset.drawn_rows(), dataset.columns())
    with pytest.raises(InputError, match="1,073,741,824 numbers"):
        make_dataset(name, rows=10**10)


@pytest.mark.parametrize("table", TABLES)
def test_no_row_of_a_real_table_is_used_twice(table):
    draw = make_dataset("real_table", table=table, rows=10**6, test_rows=10**6).draw(seed=0, trial=0)
    rows = np.concatenate([*draw.train, *draw.test])
    assert len({row.tobytes() for row in rows}) == len(rows)


@pytest.mark.parametrize("table", TABLES)
def test_a_real_tables_rows_are_selected_as_its_truth_says(table):
    population = make_dataset("real_table", table=table)
    numbered = replace(population, features=np.arange(len(population.features))[:, None])
    draws = [numbered.draw(seed=seed, trial=0) for seed in range(60)]
    log_ratio = np.log(population.chances / population.chances.mean())
    for side in (0, 1):
        np.testing.assert_array_equal(draws[0].true_log_ratio[side], log_ratio[draws[0].test[side][:, 0]])
    for part in ("train", "test"):
        positions = [np.concatenate([getattr(draw, part)[side][:, 0] for draw in draws]) for side in (0, 1)]
        assert_change_of_measure([log_ratio[side] for side in positions])


def test_a_real_table_keeps_its_own_columns_and_its_rule_reads_them():
    diamonds = make_dataset("real_table", table="diamonds")
    first = diamonds.features[0]  # 0.23 carats, an ideal cut, colour E, clarity SI2
    assert list(first[:7]) == [0.23, 61.5, 55, 326, 3.95, 3.98, 2.43]
    assert list(np.flatnonzero(first[7:])) == [2, 5 + 1, 5 + 7 + 3]
    assert diamonds.chances[0] == pytest.approx(0.03 + 0.97 * special.expit(2.5 * np.log(0.23 / 0.7) + 0.9 - 0.15))
