"""Each row's trials on each task of a suite with a standing, from users' stores and from the shipped scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dre_bench.bench.harness.draws import same_rows
from dre_bench.bench.harness.roster import Listing, dataset_identity
from dre_bench.bench.harness.shipped import Shipped, shipped_record
from dre_bench.bench.harness.store import FIT, Record, Store
from dre_bench.protocol import RETRIED, Array, InputError

_Outcome = tuple[str, float, float]  # a trial's status, error and seconds
_NOT_RUN: _Outcome = "", np.nan, np.nan


@dataclass(frozen=True)
class Contest:
    """What a standing is of."""

    suite: str
    edition: int
    version: str  # of the package
    seed: int
    trials: int
    tasks: list[dict[str, Any]]  # as a run describes its datasets

    @property
    def kinds(self) -> dict[str, str]:
        """Each kind of task, and its short heading."""
        return {task["kind"]: task["heading"] for task in self.tasks}

    @property
    def scopes(self) -> list[np.ndarray]:
        """Which tasks each kind has, and last all of them."""
        kinds = np.array([task["kind"] for task in self.tasks])
        return [*(kinds == kind for kind in self.kinds), np.ones(len(kinds), bool)]


@dataclass(frozen=True)
class RowTrials:
    """One row's results. Arrays are (tasks, trials)."""

    listing: Listing
    statuses: np.ndarray  # "" where a trial was never run
    errors: Array  # NaN unless the status is ok
    seconds: Array
    is_own: bool  # the user added it

    @property
    def settled(self) -> np.ndarray:
        """Which tasks have a result for every trial. An error or a time-out is no result."""
        return np.asarray(~np.isin(self.statuses, ["", *RETRIED]).any(1))

    def count(self, *statuses: str) -> int:
        return int(np.isin(self.statuses, statuses).sum())


class Grid:
    """Finds trials by their cells' keys, so that rows with the same code and settings share them."""

    def __init__(
        self, contest: Contest, stores: Sequence[Store], shipped: Shipped, listings: Sequence[Listing]
    ) -> None:
        """``listings`` are all the rows that the stores and the shipped scores may hold."""
        self.contest, self._stores, self._shipped = contest, stores, shipped
        self._identities = list(map(dataset_identity, contest.tasks))
        # Shipped scores count only on the tasks where they are of the rows that the user's libraries drew.
        self.takes_shipped = [
            self._agrees(task["label"], [x.cells[identity] for x in listings if identity in x.cells])
            for task, identity in zip(contest.tasks, self._identities, strict=True)
        ]

    def row(self, listing: Listing, is_own: bool) -> RowTrials:
        outcomes = [
            [self._outcome(listing.cells.get(identity, ""), task, trial) for trial in range(self.contest.trials)]
            for task, identity in enumerate(self._identities)
        ]
        statuses, errors, seconds = np.array(outcomes, object).transpose(2, 0, 1)
        return RowTrials(listing, statuses, errors.astype(float), seconds.astype(float), is_own)

    def _outcome(self, key: str, task: int, trial: int) -> _Outcome:
        """Return the first result that any source has, or else the first failure."""
        finders: list[Callable[[str], Record | None]] = [partial(store.find, key, trial) for store in self._stores]
        if self.takes_shipped[task] and (entry := self._shipped["trials"].get(key, {}).get(str(trial))):
            finders.append(partial(shipped_record, entry, trial))
        outcomes = [_read(find, self.contest.tasks[task]["error"]["key"]) for find in finders]
        return min(outcomes, key=lambda x: (not x[0], x[0] in RETRIED), default=_NOT_RUN)

    def _agrees(self, task: str, keys: Sequence[str]) -> bool:
        signatures = {}
        for store in self._stores:
            stored = (store.signature(key, 0) for key in keys)
            if (signature := next((x for x in stored if x is not None), None)) is not None:
                signatures[store.folder] = signature
        if not signatures:
            return True
        (first, own), *others = signatures.items()
        for folder, other in others:
            if not same_rows(own, other):
                raise InputError(
                    f"{first} and {folder} drew other rows for the task {task!r}, perhaps with other versions of a "
                    "library, so their scores cannot be paired. Run both in one environment."
                )
        shipped: Mapping[str, Array] = self._shipped.get("rows", {})
        return all(same_rows(own, shipped[key]) for key in keys if key in shipped)


def _read(find: Callable[[str], Record | None], error_key: str) -> _Outcome:
    if (fit := find(FIT)) is None or (last := find(error_key) if fit.status == "ok" else fit) is None:
        return _NOT_RUN
    return last.status, np.nan if last.value is None else last.value, np.nan if fit.seconds is None else fit.seconds
