"""Results on disk: one immutable file for each finished stack, so that runs can share a folder."""

import io
import json
import logging
import time
import uuid
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from dre_bench.bench.harness.migration import completed, is_early
from dre_bench.common.files import atomic, write_text
from dre_bench.protocol import RETRIED, Array, InputError, Sides, Status

FORMAT = 2  # format 1 lacks only `predict_seconds` and `0/points`
FIT = "fit"  # the stage of a fit's record; a score's stage is its metric's key
_REQUIRED = {
    "": "suite title trials seed across summary command",
    "cells": "label method params column key published",
    "datasets": "name label",
    "metrics": "key name title better",
    "figures": "kind name",
}
_log = logging.getLogger(__name__)


@dataclass
class Record:
    """What came of one stage of one trial."""

    trial: int
    stage: str
    status: Status
    cause: str = ""
    value: float | None = None
    seconds: float | None = None  # a stack's time, divided among its trials
    predict_seconds: float | None = None  # on the test rows of both samples
    stack: int = 1
    device: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)


Arrays = dict[str, Array]  # named "TRIAL/numerator", "TRIAL/denominator", "TRIAL/rows" and so on


def few_rows(sides: Any) -> Array:
    """Return 200 entries from all along each side, which are enough for a figure."""
    return np.array([side[np.linspace(0, len(side) - 1, 200).astype(int)] for side in sides])


class Store:
    """An index of a folder's result files, by cell, trial and stage."""

    def __init__(self, folder: Path, early_keys: Mapping[str, str] | None = None) -> None:
        """Early files are left out, unless an earlier release's run is being read and gives its ``early_keys``.

        Those map a key in such a file to the one that the run asks for.
        """
        self.folder, self._early_keys = folder, early_keys
        self.provenance: dict[Path, Any] = {}
        self.damaged: list[Path] = []
        self._index: dict[tuple[str, int, str], tuple[Record, Path]] = {}
        self._left_out: set[tuple[str, int]] = set()  # the fits in early files
        for path in sorted((folder / "store").glob("*.npz")):
            try:
                self._enter(path, _read_header(path))
            except InputError:
                raise
            except (PermissionError, FileNotFoundError) as error:  # another user's, or another run has set it aside
                _log.warning("%s cannot be read (%s), so its trials are left out.", path, error.strerror)
            except Exception as error:  # damaged bytes surface as almost any exception
                if isinstance(error, OSError) and error.errno:
                    raise InputError(f"Cannot read {path}: {error.strerror}. Nothing is lost: try again.") from None
                _log.warning("%s is damaged (%s). Only its trials are lost, and a run redoes them.", path, error)
                self.damaged.append(path)

    def set_aside(self, paths: Collection[Path], suffix: str) -> None:
        """Rename files to end in ``suffix``, and forget their results."""
        for path in paths:
            with suppress(FileNotFoundError):
                path.replace(path.with_suffix(suffix))
            self.provenance.pop(path, None)
        self._index = {place: entry for place, entry in self._index.items() if entry[1] in self.provenance}

    def find(self, cell: str, trial: int, stage: str = FIT) -> Record | None:
        entry = self._index.get((cell, trial, stage))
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

    def file_of(self, cell: str, trial: int) -> Path:
        return self._index[cell, trial, FIT][1]

    def add(self, cell: str, records: Sequence[Record], arrays: Arrays, provenance: Mapping[str, Any]) -> None:
        header = {"format": FORMAT, "provenance": provenance, "cell": cell, "records": list(map(vars, records))}
        # Named by time, so that of two failures of one trial the later is the one reported.
        path = self.folder / "store" / f"{time.time_ns():016x}-{uuid.uuid4().hex[:12]}.npz"
        members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
        with atomic(path) as stream:
            np.savez(stream, **members)
        self._enter(path, header)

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
            by_file.setdefault(self.file_of(cell, trial), []).append(trial)
        found: dict[int, Arrays] = {trial: {} for trial in trials}
        for path, held in by_file.items():
            with np.load(path) as file:
                for trial in held:
                    found[trial] = {name: file[f"{trial}/{name}"] for name in names if f"{trial}/{name}" in file}
        return found

    def _enter(self, path: Path, header: Mapping[str, Any]) -> None:
        records = [Record(**fields) for fields in header["records"]]
        cell, early = header["cell"], is_early(header["provenance"])
        if early and self._early_keys is None:
            self._left_out.update((cell, record.trial) for record in records)
            return
        if any(x.stage != FIT and (cell, x.trial) in self._left_out and not self.find(cell, x.trial) for x in records):
            return  # a later release's scores of an early fit
        self.provenance[path] = header["provenance"]
        later_key = (self._early_keys or {}).get
        for key, record in product({cell, later_key(cell, cell)}, records):
            for stage in {record.stage, later_key(record.stage, record.stage)}:
                if not self.settled(key, record.trial, stage):
                    self._index[key, record.trial, stage] = record, path


def write_description(folder: Path, description: Mapping[str, Any]) -> None:
    write_text(folder / "run.json", json.dumps({"format": FORMAT, **description}))


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        run = completed(_known_format(json.loads(path.read_bytes()), path))
        for part, fields in _REQUIRED.items():
            for item in run[part] if part else [run]:
                itemgetter(*fields.split())(item)
        return run
    except OSError as error:
        raise InputError(f"{folder} holds no run: cannot read {path} ({error.strerror}).") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is damaged. Repeat the run command: it rewrites this file and keeps the fits."
        ) from None


def _read_header(path: Path) -> dict[str, Any]:
    """Check a file and return its header. It is read whole first, to tell a disk's error from a damaged file."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        if member := archive.testzip():
            raise ValueError(f"bad checksum in {member}")
        with archive.open("header.npy") as stream:
            return _known_format(json.loads(np.lib.format.read_array(stream).tobytes()), path)


def _known_format(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if content["format"] > FORMAT:
        raise InputError(f"{path} has format {content['format']}, from a newer dre_bench. Upgrade to read it.")
    return content
