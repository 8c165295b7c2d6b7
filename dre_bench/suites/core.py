"""The one suite for a paper: tasks of nine kinds. They were chosen for breadth, not by who wins."""

from dre_bench.metrics.posterior import POSTERIOR_KL
from dre_bench.metrics.truth import CLIPPED_LOG_ERROR
from dre_bench.metrics.weighting import MEAN_ERROR, VALUE_ERROR
from dre_bench.plugins.registry import built_in_module, built_in_names
from dre_bench.protocol import TASK_ERROR, TRUTH, Metric, Spec, Suite, Task, use

EDITION = 3  # raise it with any change to the tasks, their kinds, their errors or the number of trials
TUNING_BUDGET = 8  # the settings that each method tries for the tuned standing

# Each kind's heading in a narrow table, and its aspect: whether it scores the ratio row by row, or one use of it.
KINDS = {
    "synthetic laws": ("synth.", "ratio"),
    "far apart": ("far", "ratio"),
    "mutual information": ("MI", "ratio"),
    "discrete": ("discr.", "ratio"),
    "small samples": ("small", "ratio"),
    "real rows": ("real", "ratio"),
    "posteriors": ("post.", "uses"),
    "policies": ("policy", "uses"),
    "weighted means": ("means", "uses"),
}


def _task(kind: str, label: str, about: str, dataset: Spec, error: Metric = CLIPPED_LOG_ERROR) -> Task:
    heading, aspect = KINDS[kind]
    return Task(
        dataset.target, dataset.params, label, kind=kind, heading=heading, aspect=aspect, error=error, about=about
    )


def _tasks(kind: str, source: str, error: Metric, sentences: dict[str, str]) -> list[Task]:
    """Take datasets from another suite, by label, so that they have the same keys in both."""
    suite: Suite = built_in_module("suite", source).SUITE
    specs = {spec.label or f"{spec.target} {spec.params[suite.across]}": spec for spec in suite.datasets}
    return [_task(kind, label, about, specs[label], error) for label, about in sentences.items()]


TASKS = [
    *_tasks(
        "synthetic laws",
        "leaderboard",
        CLIPPED_LOG_ERROR,
        {
            "shift": "Two unit Gaussians whose means are 1 apart.",
            "hidden shift": "Gaussians in which one column moves, one narrows, and 48 are irrelevant.",
            "mixture": "Four Gaussians on a circle, which the numerator turns, narrows and reweights.",
            "heavy tails": "Student's t with 3 degrees of freedom, shifted by 1.5.",
            "warped shift": "Shifted Gaussians, bent by one invertible non-linear map.",
            "warped mixture": "The four Gaussians on a circle, bent by one invertible non-linear map.",
        },
    ),
    _task(
        "synthetic laws", "torus", "A band that winds around a torus in 20 columns, over the whole torus.", use("torus")
    ),
    _task(
        "synthetic laws", "checkerboard", "The dark squares of a checkerboard, over a Gaussian.", use("checkerboard")
    ),
    _task("synthetic laws", "bump", "A narrow peak on a falling background, over a slower fall.", use("bump")),
    *_tasks(
        "far apart",
        "leaderboard",
        CLIPPED_LOG_ERROR,
        {
            "peaked": "A Gaussian of standard deviation 0.001 over a standard one.",
            "chasm": "Two narrow Gaussians with no overlap in any sample.",
            "pairs 40": "Twenty pairs of correlated Gaussian columns over independent ones.",
        },
    ),
    *_tasks(
        "far apart",
        "far-apart",
        CLIPPED_LOG_ERROR,
        {
            "far Gaussians 2": "Two unit Gaussians whose means are 4 apart in both columns.",
            "far mixtures 1": "Two mixtures of two Gaussians, 4 apart in every column.",
            "cubed staircase 4": "Correlated pairs over independent ones, with one column of each pair cubed.",
        },
    ),
    *_tasks(
        "mutual information",
        "beyond-normal",
        CLIPPED_LOG_ERROR,
        {
            "normal 1, bimodal": "A correlated Gaussian pair, with each margin made bimodal.",
            "additive 0.1": "A uniform variable, and the same plus uniform noise. The ratio is 0 off a band.",
            "dense 5": "Two Gaussian vectors with a correlation of 0.5 between all columns.",
            "two pairs 25, half_cube": "Two dependent pairs among 50 columns, all with lengthened tails.",
            "two pairs 3, spiral": "Two dependent pairs among 6 columns, with each vector twisted into a spiral.",
            "Student 3 ν=2": "Two halves of one Student's t vector, which depend through their scale alone.",
        },
    ),
    _task("discrete", "counts", "Six overdispersed counts that rise and fall together.", use("counts")),
    _task("discrete", "Markov chains", "Sequences of eight states from two Markov chains, one-hot.", use("markov")),
    _task("discrete", "categories", "Six categories, one-hot, whose ratio has interactions.", use("categories")),
    _task(
        "discrete", "word counts", "Counts of 300 words in short simulated documents on six topics.", use("word_counts")
    ),
    _task(
        "discrete", "mixed columns", "A mostly zero, a censored, a binary and a rounded column.", use("mixed_columns")
    ),
    _task("small samples", "bounded", "Beta columns over uniform ones in a cube, from 80 rows a side.", use("bounded")),
    _task("small samples", "small numerator", "Four gamma columns, from 60 rows over 4,000.", use("lopsided")),
    _task(
        "small samples",
        "small denominator",
        "Four gamma columns, from 4,000 rows over 60.",
        use("lopsided", rows=4000, denominator_rows=60),
    ),
    _task("small samples", "few differ", "Three of 100 Laplace columns differ, in 200 rows a side.", use("few_differ")),
    *_tasks(
        "real rows",
        "leaderboard",
        CLIPPED_LOG_ERROR,
        {
            "digits": "Scikit-learn's images of digits, projected at random, under a known sampling bias.",
            "breast cancer": "The Wisconsin measurements of tumours, projected at random, under a known sampling bias.",
        },
    ),
    _task(
        "real rows",
        "diamonds",
        "New rows of ggplot2's table of diamonds, selected by size, cut, colour and depth.",
        use("real_table", table="diamonds"),
    ),
    _task(
        "real rows",
        "Texas housing",
        "Monthly house sales in Texan cities, selected by sales, season, year and inventory.",
        use("real_table", table="txhousing"),
    ),
    _task(
        "real rows",
        "marriage survey",
        "Answers to Fair's survey on marriage, selected by happiness, faith, occupation and age.",
        use("real_table", table="fair"),
    ),
    *_tasks(
        "posteriors",
        "posteriors",
        POSTERIOR_KL,
        {
            "two_moons 1000": "A simulator whose posterior is two thin crescents, from 1,000 simulations.",
            "gaussian_mixture 1000": "Parameters seen through noise that is wide or narrow at even odds.",
            "gaussian_linear 1000": "Ten Gaussian parameters, each seen once through noise.",
            "two_moons 10000": "The simulator with two crescents, from 10,000 simulations.",
            "slcp 10000": "A simulator with a simple likelihood and a complex posterior, from 10,000 simulations.",
        },
    ),
    *_tasks(
        "policies",
        "policies",
        VALUE_ERROR,
        {
            "bandit 5": "The value of a policy that guesses digits, from the logs of a nearby policy.",
            "bandit 8": "The value of a sharper policy, from the same logging policy.",
            "bandit 16": "The value of a nearly greedy policy, from the same logging policy.",
        },
    ),
    *_tasks(
        "weighted means",
        "selection",
        MEAN_ERROR,
        {
            "randhie, mild": "Weighted means on the RAND Health Insurance Experiment, under logistic selection.",
            "randhie, steps": "Weighted means on the RAND Health Insurance Experiment, under selection in steps.",
            "diamonds, mild": "Weighted means on ggplot2's table of diamonds, under logistic selection.",
            "diamonds, curved": "Weighted means on ggplot2's table of diamonds, under quadratic selection.",
            "mnist, steps": "Weighted means on MNIST's images, under selection in steps.",
        },
    ),
]
SUITE = Suite(
    name="core",
    title="The core suite: nine kinds of task",
    methods=[*built_in_names("method"), TRUTH],
    datasets=TASKS,
    metrics=[Metric(TASK_ERROR, "Each task's own error", CLIPPED_LOG_ERROR.score)],  # for a dataset that a user adds
    trials=5,
    edition=EDITION,
)
