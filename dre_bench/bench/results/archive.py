"""The exported file: an ordinary zip archive of a description, scores and source files.

Reading one runs nothing from it, and trusts neither its names nor its sizes.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from math import isnan
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from dre_bench.bench.harness.description import Row, Run, RunMetric, RunTask, Scores
from dre_bench.bench.harness.history import DAMAGE, as_json, parse_run
from dre_bench.bench.harness.store import FORMAT
from dre_bench.common.files import atomic
from dre_bench.protocol import InputError

MOST_BYTES = 50_000_000  # of all members, unpacked
MOST_MEMBERS = 2000
MOST_RESULTS = 2_000_000  # rows times tasks times trials
_RUN = "run.json"
_SCORES = "scores.json"
_CODE = "code/"


class Archive(NamedTuple):
    run: Run
    scores: Scores
    code: Mapping[str, bytes]  # source files, by their paths from the project's folder


def write_archive(path: Path, archive: Archive) -> list[str]:
    """Write an exported file, and return the names of its members."""
    members = {_RUN: as_json(archive.run, format=FORMAT).encode(), _SCORES: as_json(archive.scores).encode()}
    members |= {_CODE + name: content for name, content in archive.code.items()}
    _require_within_limits(path, [len(content) for content in members.values()])
    _require_few_results(path, archive.run)
    with atomic(path) as stream, zipfile.ZipFile(stream, "w") as file:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            file.writestr(member, content, zipfile.ZIP_DEFLATED)
    return list(members)


def read_archive(path: Path) -> Archive:
    try:
        _require_within_limits(path, [path.stat().st_size])
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            return _contents(path, file)
    except InputError:
        raise
    except (zipfile.BadZipFile, OSError, RuntimeError, OverflowError, *DAMAGE):
        raise InputError(f"{path} is damaged, or is not a file that `export` wrote.") from None


def _contents(path: Path, file: zipfile.ZipFile) -> Archive:
    members = [member for member in file.infolist() if not member.is_dir()]
    _require_within_limits(path, [member.file_size for member in members])
    for member in members:
        if not is_inside(member.filename.removeprefix(_CODE)):
            raise InputError(f"{path} is refused: its member {member.filename!r} points outside the archive.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without a limit
            raise InputError(f"{path} is refused: {member.filename!r} is not compressed as `export` does it.")
    if not {_RUN, _SCORES} <= set(file.namelist()):
        raise InputError(f"{path} is not a file that `export` wrote: it needs the members {_RUN} and {_SCORES}.")
    contents = {member.filename: _read(file, member) for member in members}
    run = parse_run(contents[_RUN], path)
    _require_few_results(path, run)
    scores = Scores.model_validate(json.loads(contents[_SCORES]))
    _require_consistent(run, scores)
    code = {name.removeprefix(_CODE): content for name, content in contents.items() if name.startswith(_CODE)}
    return Archive(run.but(shipped=Scores(), early_keys=None), scores, code)


def _require_consistent(run: Run, scores: Scores) -> None:
    """Raise ``ValueError`` for what ``export`` never writes, but the models allow."""
    names = [[row.label for row in run.rows], [row.title for row in run.rows], [task.id for task in run.tasks]]
    if not run.rows or any(len(set(own)) < len(own) for own in names):
        raise ValueError("There is no row, or a row or a task is repeated.")
    if any(len(signature) != 4 for signature in scores.rows.values()):
        raise ValueError("A signature has a number for each sample's training and test rows.")
    values = (value for cell in scores.trials.values() for trial in cell.values() for value in trial.scores.values())
    if any(value is None or isnan(value) for value in values):
        raise ValueError("A score is no number.")
    parts: list[Row | RunTask | RunMetric] = [*run.rows, *run.tasks, *run.metrics, *map(run.error_of, run.tasks)]
    if not all(is_inside(path) for part in parts for path in part.code):
        raise ValueError("A source file is outside the project.")


def _read(file: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Unpack a member, but never more than the size that it declares."""
    with file.open(member) as stream:
        return stream.read(member.file_size + 1)


def is_inside(name: str) -> bool:
    """Return whether a path stays inside the folder that it starts from, on any system."""
    paths = PurePosixPath(name), PureWindowsPath(name)
    return all(path.parts and not path.anchor and ".." not in path.parts for path in paths)


def _require_within_limits(path: Path, sizes: list[int]) -> None:
    if sum(sizes) > MOST_BYTES or len(sizes) > MOST_MEMBERS:
        limits = f"{MOST_BYTES // 10**6} MB in {MOST_MEMBERS:,} members"
        raise InputError(f"{path} is too large: an exported file may unpack to at most {limits}.")


def _require_few_results(path: Path, run: Run) -> None:
    if len(run.rows) * len(run.tasks) * run.trials > MOST_RESULTS:
        raise InputError(f"{path} is too large: an exported file may hold at most {MOST_RESULTS:,} trials.")
