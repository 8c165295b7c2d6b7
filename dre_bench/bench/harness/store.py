"""Results on disk: one immutable file for each finished stack, so that runs can share a folder."""

import io
import json
import logging
import time
import uuid
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dre_bench.common.files import atomic
from dre_bench.plugins.reads import FileState, Reads
from dre_bench.protocol import RETRIED, Array, InputError, Sides, Status, encodable

# Format 2 added `predict_seconds` and `0/points`. Format 3 added reads, marks, `drawn` and a score's `fit`.
FORMAT = 3
FIT = "fit"  # the stage of a fit's record; a score's stage is its metric's key
# A stale batch read something that has changed, and is current again if that is undone. `--refit` replaces for good.
Mark = Literal["current", "stale", "replaced"]
_log = logging.getLogger(__name__)


@dataclass
class Record:
    """What came of one stage of one trial."""

    trial: int = 0
    stage: str = FIT
    status: Status = "ok"
    cause: str = ""
    value: float | None = None
    seconds: float | None = None  # a stack's time, divided among its trials
    predict_seconds: float | None = None  # on the test rows of both samples
    stack: int = 1
    device: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    drawn: str = ""  # for a fit to a plug-in dataset, a digest of all that it drew
    fit: str = ""  # for a score, the id of the batch that holds its fit

    def __post_init__(self) -> None:
        self.cause = encodable(self.cause)  # release 0.4 stored lone surrogates


Arrays = dict[str, Array]  # named "TRIAL/numerator", "TRIAL/denominator", "TRIAL/rows" and so on


def few_rows(sides: Any) -> Array:
    """Return 200 entries from all along each side, which are enough for a figure."""
    return np.array([side[np.linspace(0, len(side) - 1, 200).astype(int)] for side in sides])


@dataclass(frozen=True)
class Batch:
    """One file of the store: the fits or the scores that one task gave."""

    path: Path
    cell: str
    records: Sequence[Record]
    provenance: Mapping[str, Any]
    reads: Reads | None  # None before format 3, which began to record them
    marks: Mapping[str, Mark]  # on other batches, by their ids

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def fit_id(self) -> str:
        """What a score calls the fits in this batch. Scores named none before format 3."""
        return "" if self.reads is None else self.id


class Store:
    """An index of a folder's result files, by cell, trial and stage.

    A trial's fit is its newest settled one in any batch that is current. Its scores are those of that very fit.
    """

    def __init__(self, folder: Path, early_keys: Mapping[str, str] | None = None) -> None:
        """Read the folder. Early files are left out, unless an earlier release's run gives its ``early_keys``.

        Those map a key in such a file to the one that the run asks for.
        """
        self.folder = folder
        self.batches: list[Batch] = []
        self.damaged: list[Path] = []
        self._early_keys = early_keys
        self._marks: dict[str, Mark] = {}
        self._unsaved_marks: dict[str, Mark] = {}
        self._index: dict[tuple[str, int, str, str], tuple[Record, Batch]] = {}
        self._left_out: set[tuple[str, int]] = set()  # the fits in early files
        for path in sorted((folder / "store").glob("*.npz")):
            if (batch := self._read(path)) and self._admits(batch):
                self.batches.append(batch)
                self._marks.update(batch.marks)
        self._build_index()

    def set_aside(self, paths: Collection[Path], suffix: str) -> None:
        """Rename files to end in ``suffix``, and forget their results."""
        for path in paths:
            with suppress(FileNotFoundError):
                path.replace(path.with_suffix(suffix))
        if paths:
            self.batches = [batch for batch in self.batches if batch.path not in paths]
            self._build_index()

    def mark_of(self, batch: Batch) -> Mark:
        return self._marks.get(batch.id, "current")

    def current_batches(self) -> list[Batch]:
        return [batch for batch in self.batches if self.mark_of(batch) == "current"]

    def mark(self, marks: Mapping[str, Mark]) -> None:
        """Withdraw or restore batches, by their ids. Other readers learn of it after ``save_marks``."""
        self._marks.update(marks)
        self._unsaved_marks.update(marks)
        if marks:
            self._build_index()

    def save_marks(self) -> None:
        if self._unsaved_marks:
            self._write({"provenance": {}, "cell": "", "records": [], "marks": self._unsaved_marks}, {})
            self._unsaved_marks = {}

    def find(self, cell: str, trial: int, stage: str = FIT) -> Record | None:
        entry = self._index.get((cell, trial, FIT, ""))
        if entry and stage != FIT:
            entry = self._index.get((cell, trial, stage, entry[1].fit_id))
        return entry[0] if entry else None

    def settled(self, cell: str, trial: int, stage: str = FIT) -> bool:
        record = self.find(cell, trial, stage)
        return record is not None and record.status not in RETRIED

    def missing_scores(self, cell: str, trial: int, metrics: Iterable[str]) -> list[str]:
        """Return the metrics that a trial still needs. Only a fit that ended ``ok`` needs any."""
        fit = self.find(cell, trial)
        if fit is None or fit.status != "ok":
            return []
        return [metric for metric in metrics if not self.settled(cell, trial, metric)]

    def is_complete(self, cell: str, trial: int, metrics: Iterable[str]) -> bool:
        """Return whether a run has nothing left to do for a trial."""
        return self.settled(cell, trial) and not self.missing_scores(cell, trial, metrics)

    def batch_of(self, cell: str, trial: int) -> Batch:
        """Return the batch that holds a trial's fit."""
        return self._index[cell, trial, FIT, ""][1]

    def add(
        self, cell: str, records: Sequence[Record], arrays: Arrays, provenance: Mapping[str, Any], reads: Reads
    ) -> None:
        """Store a batch of fits, or of scores of the fits that ``find`` gives now."""
        records = [x if x.stage == FIT else replace(x, fit=self.batch_of(cell, x.trial).fit_id) for x in records]
        header = {"provenance": provenance, "cell": cell, "records": list(map(vars, records)), "reads": vars(reads)}
        self._enter(self._write(header, arrays))

    def log_ratios(self, cell: str, trials: Sequence[int]) -> list[Sides]:
        found = self._arrays(cell, trials, Sides._fields)
        return [Sides(**found[trial]) for trial in trials]

    def predictions(self, cell: str, trials: Sequence[int]) -> list[Arrays]:
        """Return each trial's log ratios by side, and the signature of its ``rows`` if that was stored."""
        return list(self._arrays(cell, trials, [*Sides._fields, "rows"]).values())

    def signature(self, cell: str, trial: int) -> Array | None:
        """Return the signature of the rows that a trial was fitted on, if it was fitted and they were noted."""
        return self._arrays(cell, [trial], ["rows"])[trial].get("rows") if self.find(cell, trial) else None

    def few_ratios(self, cell: str) -> Array | None:
        """Return the first trial's log ratios on the test rows that figures show, as (sides, rows)."""
        if (record := self.find(cell, 0)) is None or record.status != "ok":
            return None
        return few_rows(self.log_ratios(cell, [0])[0])

    def few_truths(self, cell: str) -> Arrays:
        """Return the ``truth`` on those rows and, in one or two columns, the ``points``, where they were noted."""
        return self._arrays(cell, [0], ["truth", "points"])[0] if self.find(cell, 0) else {}

    def histories(self, cell: str, trials: Sequence[int], series: str) -> list[Array]:
        found = self._arrays(cell, trials, [f"history/{series}"])
        return [array for trial in trials for array in found[trial].values()]

    def _arrays(self, cell: str, trials: Sequence[int], names: Sequence[str]) -> dict[int, Arrays]:
        by_file: dict[Path, list[int]] = {}
        for trial in trials:
            by_file.setdefault(self.batch_of(cell, trial).path, []).append(trial)
        found: dict[int, Arrays] = {trial: {} for trial in trials}
        for path, held in by_file.items():
            with np.load(path) as file:
                for trial in held:
                    found[trial] = {name: file[f"{trial}/{name}"] for name in names if f"{trial}/{name}" in file}
        return found

    def _write(self, header: Mapping[str, Any], arrays: Arrays) -> Batch:
        header = {"format": FORMAT, **header}
        # Named by time, so that of two failures of one trial, or two marks on one batch, the later one holds.
        path = self.folder / "store" / f"{time.time_ns():016x}-{uuid.uuid4().hex[:12]}.npz"
        members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
        with atomic(path) as stream:
            np.savez(stream, **members)
        self.batches.append(batch := _batch(path, header))
        return batch

    def _read(self, path: Path) -> Batch | None:
        try:
            return _batch(path, _read_header(path))
        except InputError:
            raise
        except (PermissionError, FileNotFoundError) as error:  # another user's, or another run has set it aside
            _log.warning("%s cannot be read (%s), so its trials are left out.", path, error.strerror)
        except Exception as error:  # damaged bytes surface as almost any exception
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"Cannot read {path}: {error.strerror}. Nothing is lost: try again.") from None
            _log.warning("%s is damaged (%s). Only its trials are lost, and a run redoes them.", path, error)
            self.damaged.append(path)
        return None

    def _admits(self, batch: Batch) -> bool:
        """Whether to read a batch: not if it is an early one, or holds a later release's scores of an early fit."""
        if self._early_keys is not None:
            return True
        trials = {(batch.cell, record.trial) for record in batch.records}
        if is_early(batch.provenance):
            self._left_out |= trials
            return False
        if any(record.stage == FIT for record in batch.records):
            self._left_out -= trials
        return self._left_out.isdisjoint(trials)

    def _build_index(self) -> None:
        self._index = {}
        for batch in self.current_batches():
            self._enter(batch)

    def _enter(self, batch: Batch) -> None:
        later_key = (self._early_keys or {}).get
        for cell, record in product({batch.cell, later_key(batch.cell, batch.cell)}, batch.records):
            for stage in {record.stage, later_key(record.stage, record.stage)}:
                place = cell, record.trial, stage, record.fit
                # Before format 3 a score named no fit, so there the first fit must stay.
                replaces = batch.reads is not None and record.status not in RETRIED
                if replaces or place not in self._index or self._index[place][0].status in RETRIED:
                    self._index[place] = record, batch


def _batch(path: Path, header: Mapping[str, Any]) -> Batch:
    records = [Record(**_known_fields(Record, record)) for record in header["records"]]
    reads = Reads(**_known_fields(Reads, header["reads"])) if "reads" in header else None
    if reads:
        reads.files = {name: FileState(*state) for name, state in reads.files.items()}
    return Batch(path, header["cell"], records, header["provenance"], reads, header.get("marks", {}))


def _known_fields(cls: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the fields that a newer release has added."""
    return {name: value for name, value in given.items() if name in cls.__dataclass_fields__}


def _read_header(path: Path) -> dict[str, Any]:
    """Check a file and return its header. It is read whole first, to tell a disk's error from a damaged file."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        if member := archive.testzip():
            raise ValueError(f"bad checksum in {member}")
        with archive.open("header.npy") as stream:
            header: dict[str, Any] = json.loads(np.lib.format.read_array(stream).tobytes())
    require_known_format(header["format"], path)
    return header


def require_known_format(number: int, path: Path) -> None:
    if number > FORMAT:
        raise InputError(f"{path} has format {number}, from a newer dre_bench. Upgrade to read it.")


def is_early(provenance: Mapping[str, Any]) -> bool:
    """Return whether release 0.1 or 0.2 wrote a file. Both called themselves 0.1.0, and had results to correct."""
    return provenance.get("dre_bench") == "0.1.0"
