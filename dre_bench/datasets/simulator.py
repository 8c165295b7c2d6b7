from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge

from dre_bench.common.sampling import shuffled_apart, trial_rng
from dre_bench.datasets.shared.limits import require_room
from dre_bench.protocol import Count, Draw, RelativeDraw, Sides


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """Pairs (θ, x) from a simulator, over the same shuffled. The ratio is the posterior over the prior."""

    model: Literal["two_moons", "gaussian_mixture", "gaussian_linear", "slcp"] = "two_moons"
    rows: Annotated[int, Ge(2)] = 1000  # simulations
    test_rows: Count = 200  # further pairs
    rivals: Count = 255  # for each of those, more θ from the prior: the denominator's test rows, in turn

    requires: ClassVar[tuple[str, ...]] = ("scipy.special",)

    cites = ("lueckmann2021benchmarking",)

    def __post_init__(self) -> None:
        require_room(2 * self.rows + self.test_rows * (self.rivals + 1), 20)

    def draw(self, *, seed: int, trial: int) -> Draw:
        from dre_bench.datasets.shared.simulators import MODELS

        model, rng = MODELS[self.model], trial_rng(seed, trial)
        theta, test_theta = model.prior(self.rows, rng), model.prior(self.test_rows, rng)
        joint, split = np.hstack([theta, model.simulate(theta, rng)]), theta.shape[1]
        train = Sides(joint, shuffled_apart(joint, split, rng))

        observed = model.simulate(test_theta, rng)
        rivals = model.prior(self.test_rows * self.rivals, rng)
        test = Sides(np.hstack([test_theta, observed]), np.hstack([rivals, observed.repeat(self.rivals, 0)]))
        likelihood = Sides(*(model.log_likelihood(side[:, :split], side[:, split:]) for side in test))
        if (evidence := model.log_evidence(observed)) is None:
            return RelativeDraw(train, test, likelihood, split=split)
        truth = Sides(likelihood.numerator - evidence, likelihood.denominator - evidence.repeat(self.rivals))
        return Draw(train, test, truth, split=split)
