"""Results on disk: one immutable file for each finished stack, so that runs can share a folder."""

import json
import logging
import time
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dre_bench.common.files import atomic, write_text
from dre_bench.protocol import SETTLED, Array, InputError, Sides, Status

FORMAT = 1
FIT = "fit"  # the stage of a fit's record; a score's stage is its metric's key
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
    stack: int = 1
    device: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)


Arrays = dict[str, Array]  # named "TRIAL/numerator", "TRIAL/denominator" and "TRIAL/history/SERIES"


class Store:
    def __init__(self, folder: Path, *, set_aside_damaged: bool = False) -> None:
        self.folder = folder
        self.provenance: dict[Path, Any] = {}
        self._index: dict[tuple[str, int, str], tuple[Record, Path]] = {}
        for path in sorted((folder / "store").glob("*.npz")):
            try:
                self._enter(path, _read_header(path))
            except InputError:
                raise
            except Exception as error:  # damaged bytes surface as almost any exception
                _log.warning("%s is damaged (%s). Only its trials are lost, and a run redoes them.", path, error)
                if set_aside_damaged and not isinstance(error, PermissionError | FileNotFoundError):
                    path.replace(path.with_suffix(".damaged"))

    def find(self, cell: str, trial: int, stage: str = FIT) -> Record | None:
        entry = self._index.get((cell, trial, stage))
        return entry[0] if entry else None

    def settled(self, cell: str, trial: int, stage: str = FIT) -> bool:
        record = self.find(cell, trial, stage)
        return record is not None and record.status in SETTLED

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

    def histories(self, cell: str, trials: Sequence[int], series: str) -> list[Array]:
        found = self._arrays(cell, trials, [f"history/{series}"])
        return [array for trial in trials for array in found[trial].values()]

    def _arrays(self, cell: str, trials: Sequence[int], names: Sequence[str]) -> dict[int, Arrays]:
        by_file: dict[Path, list[int]] = {}
        for trial in trials:
            by_file.setdefault(self.file_of(cell, trial), []).append(trial)
        found = {}
        for path, held in by_file.items():
            with np.load(path) as file:
                for trial in held:
                    found[trial] = {name: file[f"{trial}/{name}"] for name in names if f"{trial}/{name}" in file}
        return found

    def _enter(self, path: Path, header: Mapping[str, Any]) -> None:
        records = [Record(**fields) for fields in header["records"]]
        self.provenance[path] = header["provenance"]
        for record in records:
            if not self.settled(header["cell"], record.trial, record.stage):
                self._index[header["cell"], record.trial, record.stage] = record, path


def write_description(folder: Path, description: Mapping[str, Any]) -> None:
    write_text(folder / "run.json", json.dumps({"format": FORMAT, **description}))


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        return _known_format(json.loads(path.read_bytes()), path)
    except OSError as error:
        raise InputError(f"{folder} holds no run: cannot read {path} ({error.strerror}).") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged. Repeat the run command: it rewrites this file and keeps the fits."
        ) from None


def _read_header(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if member := archive.testzip():
            raise ValueError(f"bad checksum in {member}")
        with archive.open("header.npy") as stream:
            return _known_format(json.loads(np.lib.format.read_array(stream).tobytes()), path)


def _known_format(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if content["format"] > FORMAT:
        raise InputError(f"{path} has format {content['format']}, from a newer dre_bench. Upgrade to read it.")
    return content
