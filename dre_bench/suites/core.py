"""The one suite for a paper: tasks of the other suites, in six kinds. They were chosen for breadth, not by who wins."""

from dre_bench.metrics.posterior import POSTERIOR_KL
from dre_bench.metrics.truth import CLIPPED_LOG_ERROR
from dre_bench.metrics.weighting import MEAN_ERROR, VALUE_ERROR
from dre_bench.plugins.registry import built_in_module, built_in_names
from dre_bench.protocol import TASK_ERROR, TRUTH, Metric, Suite, Task

EDITION = 2  # raise it with any change to the tasks, their errors or the number of trials
TUNING_BUDGET = 8  # the settings that each method tries for the tuned standing

# Each kind's name, and its heading in a narrow table.
KINDS = {
    "synthetic laws": "synth.",
    "far apart": "far",
    "mutual information": "MI",
    "posteriors": "post.",
    "policies": "policy",
    "real rows": "real",
}


def _tasks(kind: str, source: str, error: Metric, sentences: dict[str, str]) -> list[Task]:
    """Take datasets from another suite, by label, so that they have the same keys in both."""
    suite: Suite = built_in_module("suite", source).SUITE
    specs = {spec.label or f"{spec.target} {spec.params[suite.across]}": spec for spec in suite.datasets}
    return [
        Task(specs[label].target, specs[label].params, label, kind=kind, heading=KINDS[kind], error=error, about=about)
        for label, about in sentences.items()
    ]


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
        "real rows",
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
    *_tasks(
        "real rows",
        "leaderboard",
        CLIPPED_LOG_ERROR,
        {
            "digits": "Scikit-learn's images of digits, projected at random, under a known sampling bias.",
            "breast cancer": "The Wisconsin measurements of tumours, projected at random, under a known sampling bias.",
        },
    ),
]
SUITE = Suite(
    name="core",
    title="The core suite: six kinds of task",
    methods=[*built_in_names("method"), TRUTH],
    datasets=TASKS,
    metrics=[Metric(TASK_ERROR, "Each task's own error", CLIPPED_LOG_ERROR.score)],  # for a dataset that a user adds
    trials=5,
    edition=EDITION,
)
