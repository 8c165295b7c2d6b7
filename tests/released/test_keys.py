"""The keys, seeds and rows that the releases pinned. They wrote the stored files: add to those, never regenerate."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from dre_bench import load_suite, make_dataset
from dre_bench.bench.harness.chosen_rows import choose
from dre_bench.bench.harness.plan import make_plan
from tests.helpers import RIVALS, STORED

DRAWS, KEYS_02, KEYS_03 = (json.loads((STORED / x).read_text()) for x in ("draws.json", "keys.json", "0.3/keys.json"))
KEYS_01 = KEYS_02.pop("old defaults")
del KEYS_03["core"]  # whose tasks and errors change with its edition
REVISED = {"auto", "balanced", "boosting", "logistic"}  # since 0.3
# Their fits to repeated values have changed since 0.4.
TIES = {"telescoping", "mdre", "flow_matching", "flow_ratio", "mixture_ratio", "neighbors", "time_score", *RIVALS}


@pytest.fixture(scope="module")
def plan_of(tmp_path_factory):
    """Plans a built-in suite, with stand-ins for the review files, whose content is part of a key."""
    folder = tmp_path_factory.mktemp("reviews")
    for domain in ("books", "dvd", "electronics", "kitchen"):
        Path(folder, "processed_acl", domain).mkdir(parents=True)
        for sentiment in ("positive", "negative"):
            line = f"{domain}:1 {sentiment}:2 #label#:{sentiment}\n"
            Path(folder, "processed_acl", domain, f"{sentiment}.review").write_bytes(line.encode())

    @cache
    def plan(name):
        suite = load_suite(name)
        return make_plan(suite, choose(suite.methods, (), ()), choose(suite.datasets, (), ()), 2, 0, folder)

    return plan


def task_of(plan, cell):
    return plan.run.tasks[cell.column].label


def has_moved(cell):
    """A method on pairs had a mark in its key in 0.3, to set it apart from 0.2's fits, which are no longer read."""
    takes_pairs = cell.dataset.name.startswith("paired_") and "split" in cell.method.traits.keywords
    return cell.method.name in REVISED | TIES or takes_pairs


@pytest.mark.parametrize("name", KEYS_03)
def test_every_seed_stays_and_so_does_every_key_but_those_that_were_moved_on_purpose(name, plan_of):
    plan, pinned = plan_of(name), KEYS_03[name]
    cells = {f"{cell.label} on {task_of(plan, cell)}": cell for cell in plan.cells}
    found = {
        **{f"metric {metric.name}": key for cell in plan.cells for key, metric in cell.metrics.items()},
        **{f"seeds of {task_of(plan, cell)}": str([cell.seeds(0), cell.seeds(1)]) for cell in plan.cells},
        **{title: cell.key for title, cell in cells.items()},
    }
    moved = {title for title in pinned.keys() & cells.keys() if has_moved(cells[title])}
    assert {title for title in pinned if found[title] != pinned[title]} == moved
    earlier_seeds = {title: seeds for title, seeds in KEYS_02.get(name, {}).items() if title.startswith("seeds")}
    assert earlier_seeds.items() <= found.items()


def test_a_method_that_lost_a_parameter_has_no_key_of_an_earlier_release(plan_of):
    cells = [cell for cell in plan_of("leaderboard").cells if cell.method.name in REVISED]
    earlier = {*KEYS_01.values(), *KEYS_02["leaderboard"].values(), *KEYS_03["leaderboard"].values()}
    assert {cell.method.name for cell in cells} >= {"auto", "boosting", "logistic"}
    assert not earlier & {cell.key for cell in cells}


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_gives_the_same_rows(name):
    draw = make_dataset(name).draw(seed=1, trial=0)
    last = [side.flat[-1] for side in (*draw.train, *draw.test, *draw.true_log_ratio)]
    np.testing.assert_allclose(last, DRAWS[name], rtol=1e-9)
