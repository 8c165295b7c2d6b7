"""The work that is left in a run, and which piece of it a free slot gets next."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import ceil, nan
from operator import attrgetter
from typing import Any

import numpy as np

from dre_bench.bench.harness.plan import Cell
from dre_bench.bench.harness.slots import NO_PLUG_INS, PlugIns

_TASK_SECONDS = 1.0  # quick trials are bundled up to this, so that overhead and lost work both stay small
_MOST_BUNDLED = 100


@dataclass(eq=False)
class Lane:
    """The trials of one cell that wait for one stage: fitting, or scoring."""

    cell: Cell
    device: str = "cpu"
    width: int | None = None  # trials per task; None bundles by measured time
    scores: "Lane | None" = None  # the next stage, for a lane of fits
    plug_ins: PlugIns = NO_PLUG_INS
    waiting: deque[int] = field(default_factory=deque)
    suspects: deque[int] = field(default_factory=deque)  # from a failed stack, to be run one at a time
    unfinished: int = 0  # includes trials that are running, or not yet fitted
    started: bool = False
    measured_trials: int = 0
    measured_seconds: float = 0.0

    @property
    def needs_fits(self) -> bool:
        return self.scores is not None

    @property
    def ready(self) -> int:
        return len(self.waiting) + len(self.suspects)

    @property
    def pace(self) -> float | None:
        """The measured seconds per trial, or None before any has finished."""
        return self.measured_seconds / self.measured_trials if self.measured_trials else None


class Backlog:
    """The lanes, in order of urgency. The slots' threads share it, so change a lane only inside ``altering``."""

    def __init__(self, lanes: Sequence[Lane], devices: Sequence[str]) -> None:
        self.lanes = lanes
        self.slots = Counter(devices)
        self.changed = threading.Condition()
        self.abandoned = False
        self._unfinished = 0
        self._ready: Counter[str] = Counter()
        self._order = {lane: position for position, lane in enumerate(lanes)}
        # By device and plug-ins, most urgent first. An entry that a later change to its lane has outdated is skipped.
        self._heaps: dict[str, dict[PlugIns, list[tuple[Any, int]]]] = defaultdict(lambda: defaultdict(list))
        for lane in lanes:
            self._enter(lane)

    @contextmanager
    def altering(self, lane: Lane) -> Iterator[None]:
        """Hold the lock while a lane is changed, and then update the counts and wake waiting slots."""
        with self.changed:
            self._unfinished -= lane.unfinished
            self._ready[lane.device] -= lane.ready
            yield
            self._enter(lane)
            self.changed.notify_all()

    def take(self, device: str, plug_ins: PlugIns = NO_PLUG_INS) -> tuple[Lane, list[int]] | None:
        """Wait for work for this kind of slot, and return its lane and trials. Return None when nothing is left.

        A slot stays with the ``plug_ins`` that it last ran while they have work, since a change costs it its process.
        """
        with self.changed:
            self.changed.wait_for(lambda: self.abandoned or not self._unfinished or self._ready[device])
            if self.abandoned or not self._unfinished:
                return None
            lane = self._most_urgent(device, plug_ins)
            fair_share = ceil(self._ready[device] / self.slots[device])
            with self.altering(lane):
                lane.started = True
                if lane.suspects:
                    return lane, [lane.suspects.popleft()]
                return lane, [lane.waiting.popleft() for _ in range(_task_size(lane, fair_share))]

    def _enter(self, lane: Lane) -> None:
        self._unfinished += lane.unfinished
        self._ready[lane.device] += lane.ready
        if lane.ready:
            heappush(self._heaps[lane.device][lane.plug_ins], (_priority(lane), self._order[lane]))

    def _most_urgent(self, device: str, plug_ins: PlugIns) -> Lane:
        heaps = self._heaps[device]
        while True:
            chosen = plug_ins if plug_ins in heaps else min(heaps, key=lambda other: not plug_ins <= other)
            priority, position = heappop(heaps[chosen])
            if not heaps[chosen]:
                del heaps[chosen]
            lane = self.lanes[position]
            if lane.ready and priority == _priority(lane):
                return lane

    def abandon(self) -> None:
        with self.changed:
            self.abandoned = True
            self.changed.notify_all()

    def seconds_left(self) -> float:
        """Estimate the seconds until the run ends. This visits every lane, so call it sparingly.

        A lane that has not been timed gets the mean pace of its method's other lanes, or else of its stage's. The
        result is NaN if there are none.
        """
        paces: dict[object, list[float]] = {}
        for lane in self.lanes:
            for kind in _kinds(lane) if lane.pace else ():
                paces.setdefault(kind, []).append(lane.pace or 0)
        typical = {kind: sum(values) / len(values) for kind, values in paces.items()}
        load = dict.fromkeys(self.slots, 0.0)
        for lane in filter(attrgetter("unfinished"), self.lanes):
            guess = next((typical[kind] for kind in _kinds(lane) if kind in typical), nan)
            load[lane.device] += lane.unfinished * (lane.pace or guess)
        return float(np.max([seconds / self.slots[device] for device, seconds in load.items()]))


def _kinds(lane: Lane) -> tuple[object, ...]:
    return (lane.needs_fits, lane.cell.label), lane.needs_fits


def _priority(lane: Lane) -> tuple[bool, bool, float]:
    """Return a lane's sort key, where the lowest goes first.

    Scoring comes first, to keep partial reports current. Next is each lane's first task, which measures its pace. Then
    comes the lane with the most time left, so that the run ends on short tasks and no core idles.
    """
    return lane.needs_fits, lane.started, -lane.ready * (lane.pace or 0)


def _task_size(lane: Lane, fair_share: int) -> int:
    bundle = int(_TASK_SECONDS / lane.pace) if lane.pace else 1
    most = min(lane.width or max(1, min(bundle, _MOST_BUNDLED)), fair_share)
    return ceil(len(lane.waiting) / ceil(len(lane.waiting) / most))  # even stacks, with no small remainder
