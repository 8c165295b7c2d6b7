"""Pairs of tables as users have them: a target and a source, each with a column of noise."""

import numpy as np
import pandas as pd
from scipy.stats import expon, norm


def pair_of(rng, target, source):
    """From the columns of each side."""
    frames = [pd.DataFrame(columns) for columns in (target, source)]
    return [frame.assign(noise=rng.normal(size=len(frame))) for frame in frames]


def closed(target, source, weights):
    """The share of the gap in means that the weights remove, over the known values."""
    known = source.notna() & weights.notna()
    after = np.average(source[known], weights=weights[known])
    return 1 - abs(target.mean() - after) / abs(target.mean() - source.mean())


def two_precisions(rng):
    levels = rng.choice([0, 0.3, 0.5, 1], (2, 600))
    return pair_of(rng, {"level": levels[0].astype(np.float32)}, {"level": levels[1]})


def incomes(rng):
    return pair_of(rng, {"income": rng.normal(57_000, 10_000, 600)}, {"income": rng.normal(50_000, 10_000, 600)})


def coded_gaps(rng):
    sides = (np.where(rng.random(600) < 0.05, -999, rng.normal(mean, 1, 600)) for mean in (0.7, 0))
    return pair_of(rng, *({"x": side} for side in sides))


def frame_and_respondents(rng, rows=2000):
    """About 64% answer, mildly by age, degree and sex. The answer `trust` goes with all three."""
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "degree": rng.choice(["No", "Yes"], rows),
            "sex": rng.choice(["F", "M"], rows),
        }
    )
    score = (frame["age"] - 49) / 60 + 0.4 * (frame["degree"] == "Yes") + 0.2 * (frame["sex"] == "F")
    frame["trust"] = score + rng.normal(0, 0.1, rows)
    return frame, frame[rng.random(rows) < 1 / (1 + np.exp(-0.3 - score))]


def absent_code(rng):
    target = rng.choice([1, 2, 3, 4, 5], 600, p=[0.175, 0.175, 0.3, 0.175, 0.175])
    return pair_of(rng, {"code": target}, {"code": rng.choice([1, 2, 4, 5], 600)})


def many_codes(rng):
    """Also the codes whose ratio is 1.6."""
    ratios = rng.permutation([1.6, 0.4] * 15)
    sides = pair_of(rng, {"code": rng.choice(30, 900, p=ratios / 30)}, {"code": rng.choice(30, 900)})
    return *sides, np.flatnonzero(ratios > 1)


def gaps_among_the_old(rng):
    ages = rng.normal([[48], [42]], 10, (2, 600))
    income = 1000 * ages + rng.normal(0, 10_000, ages.shape)
    income[0, (ages[0] > 50) & (rng.random(600) < 0.7)] = np.nan
    return pair_of(rng, *({"age": age, "income": side} for age, side in zip(ages, income, strict=True)))


def survey(rng, rows=600):
    def side(female, north, start):
        return {
            "sex": rng.choice(["f", "m"], rows, p=[female, 1 - female]),
            "region": pd.Categorical(rng.choice([1, 2, 3], rows, p=[north, 0.3, 0.7 - north])),
            "joined": pd.Timestamp(start) + pd.to_timedelta(rng.normal(0, 300, rows).round(), "D"),
            "name": [f"Person {number:x}z" for number in rng.integers(2**40, size=rows)],
        }

    return pair_of(rng, side(0.65, 0.5, "2021-07-01"), side(0.4, 0.25, "2021-01-01"))


def weighted_target(rng):
    """The share of `urban` is 0.3 in the target, 0.56 with its weights, and 0.42 in the source."""
    urban, other = rng.random(600) < 0.3, rng.random(600) < 0.42
    return pair_of(rng, {"urban": urban, "weight": np.where(urban, 3.0, 1.0)}, {"urban": other})


def people(rng, count=86, columns=3, visits=7):
    """Several similar rows each, and no difference between the samples."""
    rows = np.repeat(rng.normal(size=(2 * count, columns)), visits, axis=0)
    frame = pd.DataFrame(rows + rng.normal(0, 0.1, rows.shape)).assign(person_id=np.repeat(range(2 * count), visits))
    return frame[: visits * count], frame[visits * count :]


def shuffled_column(rng):
    sides = rng.normal(size=(2, 600, 1)) + rng.normal(0, 0.6, (2, 600, 4))
    rng.shuffle(sides[0, :, 2])
    return pair_of(rng, *(dict(zip("abcd", side.T, strict=True)) for side in sides))


def yes_or_no(rng, rate, rows=200, shift=0.5):
    """The chance of `y` rises with `x`, and is ``rate`` on average in the target."""
    target, source = pair_of(rng, *({"x": rng.normal(mean, 1, rows)} for mean in (shift, 0)))
    # With z and e standard normal, 0.6 z + 0.8 e is too.
    return target, source.assign(y=0.6 * (source["x"] - shift) + 0.8 * rng.normal(size=rows) > norm.isf(rate))


PEAK_AT, PEAK_WIDTH = 1.2, 0.02


def peak(rng, rows=30_000, columns=3, slope=0.0):
    """A falling background with a narrow peak that is twice as high in the target. Also gives the true log ratio."""
    laws = {"target": (0.03, 1 + slope), "source": (0.015, 1)}  # the peak's share and the background's scale

    def side(share, scale):
        mass = np.where(rng.random(rows) < share, rng.normal(PEAK_AT, PEAK_WIDTH, rows), rng.exponential(scale, rows))
        return np.column_stack([mass, rng.normal(size=(rows, columns - 1))])

    def density(mass, share, scale):
        return share * norm.pdf(mass, PEAK_AT, PEAK_WIDTH) + (1 - share) * expon.pdf(mass, scale=scale)

    def truth(x):
        return np.log(density(x[:, 0], *laws["target"]) / density(x[:, 0], *laws["source"]))

    return side(*laws["target"]), side(*laws["source"]), truth


def closure(target, source, weights):
    """The weighted source's share of rows in the peak, over the target's."""
    in_target, in_source = (np.abs(side[:, 0] - PEAK_AT) < PEAK_WIDTH for side in (target, source))
    return np.average(in_source, weights=weights) / in_target.mean()
