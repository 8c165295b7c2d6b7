"""The work that is left in a run, and which piece of it a free slot gets next."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import ceil, nan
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
                size = _task_size(lane, fair_share)
                return lane, [lane.waiting.popleft() for _ in range(size)]

    def _enter(self, lane: Lane) -> None:
        self._unfinished += lane.unfinished
        self._ready[lane.device] += lane.ready
        if lane.ready:
            heap = self._heaps[lane.device][lane.plug_ins]
            heappush(heap, (_priority(lane), self._order[lane]))

    def _most_urgent(self, device: str, plug_ins: PlugIns) -> Lane:
        heaps = self._heaps[device]
        while True:
            chosen = _next_plug_ins(plug_ins, heaps)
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
        typical = self._typical_paces()
        load = dict.fromkeys(self.slots, 0.0)
        for lane in self.lanes:
            if not lane.unfinished:
                continue
            guesses = [typical[kind] for kind in _kinds(lane) if kind in typical]
            guess = guesses[0] if guesses else nan
            load[lane.device] += lane.unfinished * (lane.pace or guess)
        seconds_per_slot = [seconds / self.slots[device] for device, seconds in load.items()]
        return float(np.max(seconds_per_slot))

    def _typical_paces(self) -> dict[object, float]:
        """Return the mean pace of the timed lanes of each kind."""
        paces: dict[object, list[float]] = defaultdict(list)
        for lane in self.lanes:
            pace = lane.pace
            if pace:
                for kind in _kinds(lane):
                    paces[kind].append(pace)
        return {kind: sum(values) / len(values) for kind, values in paces.items()}


def _next_plug_ins(current: PlugIns, with_work: Collection[PlugIns]) -> PlugIns:
    """Choose among the plug-ins with work: a slot's current ones, else the first that include them, else the first."""
    if current in with_work:
        return current
    for other in with_work:
        if current <= other:
            return other
    return next(iter(with_work))


def _kinds(lane: Lane) -> tuple[object, ...]:
    """Return the groups whose pace can stand in for a lane's, the closest first."""
    stage = lane.needs_fits
    method_at_stage = (stage, lane.cell.label)
    return method_at_stage, stage


def _priority(lane: Lane) -> tuple[bool, bool, float]:
    """Return a lane's sort key, where the lowest goes first.

    Scoring comes first, to keep partial reports current. Next is each lane's first task, which measures its pace. Then
    comes the lane with the most time left, so that the run ends on short tasks and no core idles.
    """
    seconds_left = lane.ready * (lane.pace or 0)
    return lane.needs_fits, lane.started, -seconds_left


def _task_size(lane: Lane, fair_share: int) -> int:
    bundle = int(_TASK_SECONDS / lane.pace) if lane.pace else 1
    bundle = max(1, min(bundle, _MOST_BUNDLED))
    most = min(lane.width or bundle, fair_share)
    waiting = len(lane.waiting)
    tasks = ceil(waiting / most)
    return ceil(waiting / tasks)  # even stacks, with no small remainder
