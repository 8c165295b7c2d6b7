"""An adapter for another package: uLSIF from PyPI densratio (pip install densratio)."""

from dataclasses import dataclass

import numpy as np
from densratio import densratio


@dataclass
class DensratioULSIF:
    centers: int = 100

    def fit(self, numerator, denominator, *, seed):
        # densratio draws from NumPy's global generator, so seed that and then put it back.
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            self.result = densratio(numerator, denominator, method="uLSIF", kernel_num=self.centers, verbose=False)
        finally:
            np.random.set_state(state)  # noqa: NPY002
        return self

    def ratio(self, x):
        return self.result.compute_density_ratio(x)
