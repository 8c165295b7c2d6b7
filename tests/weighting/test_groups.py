"""Rows of one group stay together, inside every method as well."""

import numpy as np
import pytest
from typer.testing import CliRunner

import dre_bench
from dre_bench import InputError
from dre_bench.cli.main import app
from dre_bench.common.folds import Folds
from dre_bench.weighting.encoding.reader import Reader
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


def in_households(rows):
    """Replace a person's id by a household and a number within it."""
    return rows.assign(home=rows["person_id"] // 3, member=rows["person_id"] % 3).drop(columns="person_id")


def partition(pair):
    groups = np.concatenate(pair.sampling.groups)
    return groups[:, None] == groups


@pytest.mark.parametrize("group", [["home", "member"], ("Member", "home", "HOME"), np.array(["home", "member"])])
def test_several_columns_make_one_group_together(group):
    expected = partition(Reader(group="person_id").read(*VISITS))
    pair = Reader(group=group).read(*map(in_households, VISITS))
    np.testing.assert_array_equal(partition(pair), expected)
    np.testing.assert_array_equal(partition(Reader(group=["person_id"]).read(*VISITS)), expected)
    assert [pair.remarks.readings[name] for name in ("home", "member")] == ["group", "group"]


def test_a_table_has_all_the_columns_of_a_group_or_none():
    target, source = map(in_households, VISITS)
    reader = Reader(group=["home", "member"])
    groups, _ = reader.read(target.drop(columns=["home", "member"]), source).sampling.groups
    assert len(set(groups)) == len(target)
    with pytest.raises(InputError, match="the numerator has no column 'member'"):
        reader.read(target.drop(columns="member"), source)
    assert Reader(group=[]).read(*VISITS).sampling.groups is None


def test_a_repeated_flag_adds_to_the_group():
    in_households(VISITS[0]).to_csv("a.csv", index=False)
    in_households(VISITS[1]).to_csv("b.csv", index=False)
    command = "drift --numerator a.csv --denominator b.csv --method gaussian --group home --group member"
    assert "home, member: group" in CliRunner().invoke(app, command).output


ONE_COLUMN = ["numerator_count", "numerator_weight", "denominator_weight"]


@pytest.mark.parametrize(
    ("command", "option"),
    [("apply", "denominator_weight")] + [(x, option) for x in ("weights", "drift", "compare") for option in ONE_COLUMN],
)
def test_an_option_of_one_column_refuses_two(command, option):
    flag = f"--{option.replace('_', '-')}"
    message = f"{flag} takes one column, and was given 2: 'a', 'b'."
    with pytest.raises(InputError, match=message):
        getattr(dre_bench, command)(*VISITS, **{option: ["a", "b"]})
    first = "model" if command == "apply" else "--numerator a.csv"
    out = "" if command == "drift" else "--out w.csv"
    done = CliRunner().invoke(app, f"{command} {first} --denominator b.csv {out} {flag} a {flag} b")
    assert str(done.exception) == message


def test_an_option_of_one_column_uses_a_list_of_one():
    target, source = (rows.assign(w=1 + rows["person_id"] % 3) for rows in VISITS)
    expected = dre_bench.weights(target, source, method="entropy", numerator_weight="w", denominator_weight="w")
    found = dre_bench.weights(target, source, method="entropy", numerator_weight=["w"], denominator_weight=("w",))
    for table in (found.table, dre_bench.apply(found.model, source, denominator_weight=["w"]).table):
        np.testing.assert_allclose(table["weight"], expected.table["weight"])
