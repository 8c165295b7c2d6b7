"""Rows of one group stay together, inside every method as well."""

import numpy as np
import pytest

import dre_bench
from dre_bench.common.folds import Folds
from dre_bench.weighting.fitting import method_for
from tests import tables
from tests.helpers import UNPAIRED, quick, write_method

pytestmark = pytest.mark.usefixtures("folder")
VISITS = tables.people(np.random.default_rng(0), count=60, columns=4, visits=8)


@pytest.mark.parametrize("method", ["balanced", "kliep", "gan", "kernel_logistic", "ulsif", "boosting", "neighbors"])
def test_many_visits_get_weights_near_those_of_one_visit(method):
    result = dre_bench.weights(*VISITS, method=method, group="person_id")
    assert result.table["weight"].max() < 5
    assert result.effective_sample_size > 300
    # The bound on ratios may catch one person's visits, and says so. Nothing may blame the overlap.
    assert [warning for warning in result.warnings if "were lowered" not in warning] == []


@pytest.mark.parametrize("name", sorted(set(UNPAIRED) - {"constant", "entropy"}))
def test_a_built_in_validates_on_whole_groups(name, monkeypatch):
    made, make = [], Folds.__init__
    monkeypatch.setattr(Folds, "__init__", lambda self, *arguments: made.append(self) or make(self, *arguments))
    samples = [side.to_numpy()[:160] for side in VISITS]
    dre_bench.make_method(quick(name)).fit(*(x[:, :2] for x in samples), groups=[x[:, -1] for x in samples])
    assert made
    for folds in made:
        for groups, numbers in zip(folds.sampling.groups, folds.numbers, strict=True):
            assert len(set(zip(groups, numbers, strict=True))) == len(set(groups)) <= 20
    assert "groups" in method_for(name, False).traits.keywords


def test_a_plug_in_that_cannot_take_groups_gets_a_warning():
    write_method("plain", ratio="np.ones(len(x))")
    path = write_method("careful", fit="assert len(groups[1]) == len(denominator)", ratio="np.ones(len(x))")
    path.write_text(path.read_text().replace("seed", "seed, groups=None"))
    for method, count in (("plain", 1), ("ensemble:of=plain", 1), ("careful", 0), ("constant", 0)):
        warnings = dre_bench.weights(*VISITS, method=method, group="person_id").warnings
        assert sum("cannot take the groups" in warning for warning in warnings) == count, method
