"""What is left to do, and which piece of it a free slot gets next."""

import threading
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

from dre_bench.harness.plan import Cell

_TASK_SECONDS = 1.0  # quick trials are bundled up to this, so that overhead and lost work both stay small
_MOST_BUNDLED = 100


@dataclass(eq=False)
class Lane:
    """The trials of one cell that wait for one stage: fitting, or scoring."""

    cell: Cell
    device: str = "cpu"
    width: int | None = None  # trials per task; None bundles by measured time
    scores: "Lane | None" = None  # the next stage, for a lane of fits
    waiting: deque[int] = field(default_factory=deque)
    suspects: deque[int] = field(default_factory=deque)  # from a failed stack, to be run one at a time
    unfinished: int = 0  # includes trials that are running, or not yet fitted
    started: bool = False
    measured_trials: int = 0
    measured_seconds: float = 0.0

    @property
    def ready(self) -> int:
        return len(self.waiting) + len(self.suspects)

    @property
    def pace(self) -> float | None:
        """Seconds per trial."""
        return self.measured_seconds / self.measured_trials if self.measured_trials else None


class Backlog:
    """Shared by the slots' threads. Hold ``changed`` to alter a lane, and notify it afterwards."""

    def __init__(self, lanes: Sequence[Lane], devices: Sequence[str]) -> None:
        self.lanes = lanes
        self.slots = Counter(devices)
        self.changed = threading.Condition()
        self.abandoned = False

    def take(self, device: str) -> tuple[Lane, list[int]] | None:
        """Block until there is a task for this kind of slot, or nothing is left."""
        with self.changed:
            while not self.abandoned and any(lane.unfinished for lane in self.lanes):
                if ready := [lane for lane in self.lanes if lane.ready and lane.device == device]:
                    lane = max(ready, key=_urgency)
                    lane.started = True
                    if lane.suspects:
                        return lane, [lane.suspects.popleft()]
                    fair_share = ceil(sum(other.ready for other in ready) / self.slots[device])
                    return lane, [lane.waiting.popleft() for _ in range(_task_size(lane, fair_share))]
                self.changed.wait()
        return None

    def abandon(self) -> None:
        with self.changed:
            self.abandoned = True
            self.changed.notify_all()

    def seconds_left(self) -> float:
        """A lane that has not been timed yet is taken to be like the timed ones that resemble it."""
        paces: dict[object, list[float]] = {}
        for lane in self.lanes:
            for kind in _kinds(lane) if lane.pace else ():
                paces.setdefault(kind, []).append(lane.pace or 0)
        typical = {kind: sum(values) / len(values) for kind, values in paces.items()}
        load = dict.fromkeys(self.slots, 0.0)
        for lane in self.lanes:
            guess = next((typical[kind] for kind in _kinds(lane) if kind in typical), 0)
            load[lane.device] += lane.unfinished * (lane.pace or guess)
        return max(seconds / self.slots[device] for device, seconds in load.items())


def _kinds(lane: Lane) -> tuple[object, ...]:
    return (lane.scores is None, lane.cell.label), lane.scores is None


def _urgency(lane: Lane) -> tuple[bool, bool, float]:
    """Scores first, to keep partial reports current. Then a first task of each lane, to time it.

    Then the lane with the most time left, so that the run ends on short tasks and no core idles.
    """
    return lane.scores is None, not lane.started, lane.ready * (lane.pace or 0)


def _task_size(lane: Lane, fair_share: int) -> int:
    bundle = int(_TASK_SECONDS / lane.pace) if lane.pace else 1
    most = min(lane.width or max(1, min(bundle, _MOST_BUNDLED)), fair_share)
    return ceil(len(lane.waiting) / ceil(len(lane.waiting) / most))  # even stacks, with no small remainder
