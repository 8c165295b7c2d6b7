"""The figures under "Measured" in docs/own-data.md: python -m tests.weighting.measured [PART ...].

The parts `causal` and `peers` read the example data of the packages causaldata and balance, and need hep_ml.
"""

import logging
import sys
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
from scipy.special import expit

import dre_bench
from tests import tables


def weigh(*samples, **options):
    return dre_bench.weights(*samples, jobs=1, **options)


def folder_of(package):
    return Path(find_spec(package).origin).parent


def bias():
    removed = []
    for seed in range(7):
        frame, answered = tables.frame_and_respondents(np.random.default_rng(seed))
        weights = weigh(frame, answered, exclude="trust").table["weight"]
        removed.append(tables.closed(frame["trust"], answered["trust"], weights))
    yield f"non-response: {min(removed):.1%} to {max(removed):.1%} of the bias removed"
    errors = []
    for table in ("randhie", "diamonds"):
        for rule in ("mild", "curved", "steps"):
            for trial in range(3):
                draw = dre_bench.make_dataset("selected", table=table, rule=rule).draw(seed=100 + trial, trial=0)
                (target, source), rows = draw.labels, draw.train.denominator
                ratios = (
                    weigh(*draw.train).table["weight"],
                    dre_bench.make_method("balanced").fit(*draw.train).ratio(rows),
                )
                gaps = (np.average(source, 0, x) - target.mean(0) for x in (*ratios, None))
                errors.append([np.mean(np.abs(gap) / source.std(0)) for gap in gaps])
    yield f"selection, as tables, in the benchmark and unweighted: {np.exp(np.log(errors).mean(0)).round(4)}"


def chance():
    for sizes, columns in (((100, 100), 20), ((20, 100), 300)):
        rngs = map(np.random.default_rng, range(20))
        results = [weigh(*(rng.normal(size=(rows, columns)) for rows in sizes)) for rng in rngs]
        gaps, warned = [(x.table["weight"] - 1).abs().mean() for x in results], sum(bool(x.warnings) for x in results)
        yield f"{sizes} by {columns}: {warned} warned, {min(gaps):.2f} to {max(gaps):.2f} from 1"


def causal():
    def read(name):
        return pd.read_stata(folder_of("causaldata") / name / f"{name}.dta")

    cohort = read("nhefs_complete")
    columns = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    men, controls = read("nsw_mixtape").query("treat == 1"), read("cps_mixtape")
    for method in ("balanced", "entropy"):
        arms = (cohort[cohort["qsmk"] == arm] for arm in (1, 0))
        quit, kept = (
            weigh(cohort, x, columns=columns, outcomes="wt82_71", method=method).outcomes.iloc[0] for x in arms
        )
        reach = np.hypot(*(arm["high"] - arm["estimate"] for arm in (quit, kept)))
        yield f"NHEFS, {method}: {(quit - kept)['estimate']:.2f} ± {reach:.2f}, from {(quit - kept)['unweighted']:.2f}"
        result = weigh(men, controls, exclude=["data_id", "treat"], outcomes="re78", method=method)
        effect, left = men["re78"].mean() - result.outcomes["estimate"].item(), result.balance["after"].abs().max()
        yield f"LaLonde, {method}: {effect:,.1f}, effective size {result.effective_sample_size:.0f}, SMD {left:.1g}"


def peers():
    from hep_ml.reweight import GBReweighter

    target, source = run_path(folder_of("balance") / "datasets/loading_data.py")["load_sim_data"]()
    for seed in range(5):
        differences = weigh(target, source, seed=seed).balance["after"].drop("happiness")
        yield f"balance's example, seed {seed}: {differences.abs().mean():.4f}"

    def side(rng, rows, shift):
        z = rng.normal(shift, 1 + shift / 3, (rows, 4))
        x = np.c_[z[:, 0], np.exp(z[:, 1] / 2), z[:, 2] + z[:, 0] ** 2 / 3, z[:, 3] * (1 + shift) + z[:, 1] / 2]
        return pd.DataFrame(x).assign(w=rng.lognormal(0.1 * z[:, 0], 0.3))

    def distance(target, source, ratio):
        masses = np.r_[target["w"] / target["w"].sum(), -source["w"] * ratio / (source["w"] @ ratio)]
        return np.mean([np.abs(masses[np.argsort(np.r_[target[x], source[x]])].cumsum()).max() for x in range(4)])

    distances = []
    for rng in map(np.random.default_rng, range(3)):
        target, source, *new = (side(rng, rows, shift) for rows in (5000, 20_000) for shift in (0.3, 0))
        ratios = [
            np.ones(20_000),
            weigh(target, source, numerator_weight="w", denominator_weight="w").model.ratio(new[1]),
        ]
        for settings in (
            {},
            {"n_estimators": 50, "learning_rate": 0.1, "gb_args": {"subsample": 0.4, "random_state": 0}},
        ):
            peer = GBReweighter(**settings).fit(source.values[:, :4], target.values[:, :4], source["w"], target["w"])
            ratios.append(peer.predict_weights(new[1].values[:, :4]))
        distances.append([distance(*new, ratio) for ratio in ratios])
    yield f"KS distance before, after, and by GBReweighter twice: {np.mean(distances, 0).round(4)}"


def verdict():
    def mixed(rng, rows):
        numbers = {"a": rng.normal(size=rows), "b": rng.lognormal(size=rows)}
        return pd.DataFrame({**numbers, "c": rng.choice(list("abcd"), rows), "d": rng.poisson(2, rows)})

    for rows in (300, 2000):
        gaps = 0
        for seed in range(200):
            rng = np.random.default_rng([seed, rows, 5])
            gaps += "can still" in weigh(mixed(rng, rows), mixed(rng, rows), method="entropy", seed=seed).verdict
        yield f"no difference, {rows} rows: a gap in {gaps} of 200"
    peaks = (tables.peak(np.random.default_rng(seed), columns=5)[:2] for seed in range(5))
    named = sum("target, by '0'." in weigh(*pair, method="entropy").verdict for pair in peaks)
    yield f"a peak: found and named in {named} of 5"


def saved():
    for rows in (60, 200, 1000):
        for mean in (np.zeros(10), np.r_[0.6, 0.4, np.zeros(8)]):
            errors = []
            for seed in range(3):
                rng = np.random.default_rng([seed, rows, 78])
                target, source = rng.normal(size=(2, rows, 10))
                new = rng.normal(size=(4000, 10))
                target += mean
                new[:2000] += mean
                truth = new @ mean - mean @ mean / 2
                auto = dre_bench.make_method("auto").fit(target, source, seed=seed)
                models = weigh(target, source, seed=seed).model, auto
                errors.append([np.abs(model.log_ratio(new) - truth).mean() for model in models])
            yield f"{rows} rows, shift {mean[0]}: saved model and auto {np.mean(errors, 0).round(3)}"


def drift():
    def test(*samples, **options):
        return dre_bench.drift(*samples, jobs=1, **options)

    rngs = list(map(np.random.default_rng, range(200)))
    yield f"no difference: {sum(test(*rng.normal(size=(2, 200, 5))).p_value < 0.05 for rng in rngs)} of 200"
    yield f"people: {sum(test(*tables.people(rng, 40), group='person_id').p_value < 0.05 for rng in rngs)} of 200"
    found = (test(*rng.normal([0.3 * np.eye(1, 10), np.zeros((1, 10))], size=(2, 1000, 10))) for rng in rngs[:60])
    yield f"a shift: {sum(x.p_value < 0.05 and x.columns.index[0] == '0' for x in found)} of 60"


def coverage():
    def rows(rng, count, size, rule=None):
        """Groups share most of their features and of their noise. A rule selects whole groups."""
        centres = rng.normal(size=(4 * count, 5))
        centres = centres[rng.random(4 * count) < (rule(*centres.T[:3]) if rule else 1)][: count // size]
        x = centres.repeat(size, 0) + rng.normal(0, 0.3, (count, 5))
        y = x[:, 0] + x[:, 1] ** 2 / 2 + np.sin(2 * x[:, 2]) + x[:, 0] * x[:, 3] / 2 + x[:, 4]
        return pd.DataFrame(x[:, :4]).assign(y=y, person=np.arange(count) // size + count * bool(rule))

    rules = {
        "mild": lambda a, b, c: expit(0.5 * a + 0.4 * b + 0.3 * c),
        "nonlinear": lambda a, b, c: expit(b**2 + a * c - 1),
    }
    for name, rule in rules.items():
        truth = rows(np.random.default_rng(999), 2_000_000, 1, rule)["y"].mean()
        for size, options in ((1, {"exclude": "person"}), (5, {"group": "person"})):
            pairs = (
                (rows(rng, 700, size, rule), rows(rng, 700, size)) for rng in map(np.random.default_rng, range(200))
            )
            found = pd.concat(weigh(*pair, outcomes="y", **options).outcomes for pair in pairs)
            covered = ((found["low"] < truth) & (truth < found["high"])).sum()
            excess = (found["high"] - found["low"]).mean() / 3.92 / found["estimate"].std() - 1
            yield f"{name}, groups of {size}: {covered} of 200, {excess:.0%} wider"


def shares():
    rates = [0.01, 0.05, 0.5]
    for shift in (0.5, 1.5):
        found = []
        for seed in range(400):
            pairs = [tables.yes_or_no(np.random.default_rng(seed), rate, shift=shift) for rate in rates]
            answers = {str(rate): source["y"] for rate, (_, source) in zip(rates, pairs, strict=True)}
            found.append(
                weigh(pairs[0][0], pairs[0][1].assign(**answers), outcomes=list(answers), exclude="y").outcomes
            )
        for rate, rows in pd.concat(found).groupby(level=0):
            covered = ((rows["low"] <= float(rate)) & (float(rate) <= rows["high"])).sum()
            ends, width = f"{rows['low'].min():.3f} to {rows['high'].max():.3f}", (rows["high"] - rows["low"]).mean()
            yield f"shift {shift}, rate {rate}: {covered} of 400, within {ends}, {width:.3f} wide"


if __name__ == "__main__":
    logging.disable()
    for part in sys.argv[1:] or [
        "bias",
        "chance",
        "causal",
        "peers",
        "coverage",
        "shares",
        "verdict",
        "saved",
        "drift",
    ]:
        for line in globals()[part]():
            print(f"{part}: {line}", flush=True)
