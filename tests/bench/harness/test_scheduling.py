"""Which task goes where and when, and what handing it out costs, with slots that run in this process."""

import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from torch import nn

from dre_bench import PerDataset, use
from dre_bench.bench.harness import runner
from dre_bench.bench.harness.backlog import Backlog, Lane
from dre_bench.bench.harness.plan import make_plan
from dre_bench.bench.harness.runner import Runner
from dre_bench.bench.harness.store import Store
from dre_bench.bench.harness.worker import fit, guarded
from dre_bench.common.progress import progress_bar
from dre_bench.plugins.parameters import as_spec
from tests.helpers import tiny_suite

pytestmark = pytest.mark.usefixtures("folder")


def plan_of(methods, datasets=("mixture:rows=20",), trials=2):
    return make_plan(tiny_suite(), list(map(as_spec, methods)), list(map(as_spec, datasets)), trials, 0, None)


def lane(trials, pace=None, fitting=True):
    timing = {"started": True, "measured_trials": 1, "measured_seconds": pace} if pace else {}
    scores = Lane(None) if fitting else None
    return Lane(None, width=100, scores=scores, waiting=deque(range(trials)), unfinished=trials, **timing)


def test_scores_come_first_then_untimed_lanes_then_the_longest():
    lanes = [lane(2, pace=1), lane(1, pace=5), lane(1), lane(1, pace=0.1, fitting=False), lane(3, pace=1)]
    backlog = Backlog(lanes, ["cpu"])
    assert [lanes.index(backlog.take("cpu")[0]) for _ in lanes] == [3, 2, 1, 4, 0]


def test_the_steps_that_a_task_takes_do_not_grow_with_the_cells():
    def steps(cells):
        backlog, calls = Backlog([lane(1) for _ in range(cells)], ["cpu"]), []
        sys.setprofile(lambda *event: calls.append(1))
        try:
            backlog.take("cpu")
        finally:
            sys.setprofile(None)
        return len(calls)

    assert steps(25_000) <= 2 * steps(250)


@dataclass
class Heavy:
    table: np.ndarray

    def draw(self, *, seed, trial): ...


def test_a_dataset_is_packed_once_for_all_its_cells(monkeypatch):
    sizes = []
    pack = runner.pack_with_variables
    monkeypatch.setattr(runner, "pack_with_variables", lambda x: sizes.append(len(pack(x))) or b"")
    Runner(plan_of([f"ulsif:centers={n}" for n in range(1, 20)], [Heavy(np.ones(125_000))]), Store(Path()), None)
    assert 1e6 < sum(sizes) < 1.1e6


@dataclass
class Inline:
    device: str
    seen: list

    def call(self, setup, task, timeout, plug_ins):
        if task[0] is fit:
            self.seen.append((task[-1], len(task[2])))
            task = (*task[:-1], "cpu")
        return guarded(*task)


def test_stacks_go_to_the_gpu_whole_and_all_else_to_the_cpu():
    gpu, cpu = Inline("cuda", []), Inline("cpu", [])
    Runner(plan_of(["gan:epochs=1,hidden=[2]", "constant"], trials=30), Store(Path()), None).run([gpu, cpu], False)
    assert gpu.seen == [("cuda", 30)]
    assert {device for device, _ in cpu.seen} == {"cpu"}
    assert sum(count for _, count in cpu.seen) == 30


def branching(inputs, outputs):
    class Branching(nn.Linear):
        def forward(self, x):
            return super().forward(x if x.sum() > 0 else -x)

    return Branching(inputs, outputs)


@pytest.mark.parametrize("insist", [False, True])
def test_what_would_leave_a_gpu_idle_stays_on_the_cores_unless_the_user_names_the_gpu(insist):
    gpu, cpu = Inline("cuda", []), Inline("cpu", [])
    plan = plan_of([use("gan", epochs=1, network=branching), "telescoping:epochs=1,hidden=[2]"])
    Runner(plan, Store(Path()), None).run([gpu, cpu], False, insist_on_gpu=insist)
    assert (bool(gpu.seen), bool(cpu.seen)) == (insist, not insist)


def test_no_time_is_promised_before_a_task_of_each_kind_is_timed():
    fits, scores = lane(2, pace=30), lane(5, fitting=False)
    fits.cell = scores.cell = plan_of(["constant"]).cells[0]
    assert Backlog([fits], ["cpu"]).seconds_left() == 60
    assert np.isnan(Backlog([fits, scores], ["cpu"]).seconds_left())


def test_a_log_gets_a_line_a_minute_and_no_bar(capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    with progress_bar("suite", "trials", 200, True) as bar:
        for clock[0] in range(1, 201):
            bar.update()
    lines = capsys.readouterr().err.split("\n")
    assert lines == [*(f"suite: {60 * n}/200 trials, 0{n}:00" for n in (1, 2, 3)), "suite: 200/200 trials, 03:20", ""]


def test_a_parameter_can_depend_on_the_dataset():
    method = use("ulsif", centers=PerDataset("dim", {2: 7, 3: 8}, otherwise=9))
    plan = plan_of([method], ["mixture:dim=3", "mixture:dim=2", "mixture:dim=5", "chasm"])
    assert [cell.method.build().centers for cell in plan.cells] == [8, 7, 9, 9]
