"""The manual's recipe for outliers, on real rows of many columns."""

import re

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from tests.helpers import ROOT


def test_the_recipe_finds_eights_among_other_digits():
    section = (ROOT / "docs/own-data.md").read_text("utf-8").partition("### Outlier scores\n")[2]
    example = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    recipe = re.sub(r"^(normal, screened =|screened\[).*\n", "", example, flags=re.MULTILINE)
    images, digits = load_digits(return_X_y=True)
    for rng in map(np.random.default_rng, range(8)):
        normal, others = np.array_split(rng.permutation(images[digits < 3]), [268])
        eights = rng.permutation(images[digits == 8])[:9]
        names = {"normal": normal, "screened": np.concatenate([eights, others])}
        exec(recipe, names)
        assert roc_auc_score(np.arange(9 + len(others)) < 9, names["scores"]) > 0.98
