"""The descriptions in a folder: ``run.json`` for its latest run, and a file in ``runs/`` for every run.

The history keeps a row within reach when a later run leaves it out, or has another seed.
"""

import gzip
import json
import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dre_bench.bench.harness.description import Model, Row, Run
from dre_bench.bench.harness.migration import upgraded_listing, upgraded_run
from dre_bench.bench.harness.store import FORMAT, require_known_format
from dre_bench.common.files import atomic, write_text
from dre_bench.plugins.digests import hash_of, plain_digest
from dre_bench.protocol import InputError

DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, RecursionError, zlib.error)
_HEX = "[0-9a-f]"
_RUN_FILES = f"runs/{_HEX * 16}.json.gz"
_SEEDS_TO_TRY = 1000  # a roster's folder is named by a hash of its seed
_log = logging.getLogger(__name__)


def as_json(model: Model, **more: Any) -> str:
    # The standard library writes infinite scores and lone surrogates, and pydantic does not.
    return json.dumps(more | model.model_dump(exclude_defaults=True))


def parse_run(content: bytes, path: Path) -> Run:
    """Read a description of any format."""
    fields = json.loads(content)
    require_known_format(fields["format"], path)
    return Run.model_validate(fields if fields["format"] >= 3 else upgraded_run(fields))


def read_latest(folder: Path) -> Run:
    path = folder / "run.json"
    try:
        return parse_run(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{folder} holds no run: cannot read {path} ({error.strerror}).") from None
    except InputError:
        raise
    except DAMAGE:
        raise InputError(
            f"{path} is damaged. Repeat the run command: it rewrites this file and keeps the fits."
        ) from None


def write_latest(folder: Path, run: Run) -> None:
    write_text(folder / "run.json", as_json(run, format=FORMAT))


def remember(folder: Path, run: Run) -> None:
    """Add a run to a folder's history. One that is repeated has one file, with its last time."""
    name = hash_of(as_json(run.but(started=0)).encode())[:16]
    with atomic(folder / "runs" / f"{name}.json.gz") as stream:
        stream.write(gzip.compress(as_json(run, format=FORMAT).encode(), compresslevel=1, mtime=0))


def forget_history(folder: Path) -> None:
    """Delete the descriptions that an earlier merge copied into a folder. No other file is touched."""
    for path in [*folder.glob(_RUN_FILES), *folder.glob(f"roster/{_HEX * 12}/{_HEX * 32}.json")]:
        path.unlink(missing_ok=True)


def read_earlier(folder: Path, latest: Run, seeds: Sequence[int] = ()) -> list[Run]:
    """Return a folder's other runs, the newest first. ``seeds`` are unusual ones to look for in a roster of 0.4."""
    runs = []
    for path in folder.glob(_RUN_FILES):
        try:
            runs.append(parse_run(gzip.decompress(path.read_bytes()), path))
        except InputError:
            raise
        except (OSError, *DAMAGE):
            _warn_of_damage(path)
    runs.sort(key=lambda run: run.started, reverse=True)
    earlier = [run for run in runs if run != latest]
    return [*earlier, *_runs_in_roster(folder, [latest, *earlier], seeds)]


def _runs_in_roster(folder: Path, known: Sequence[Run], seeds: Sequence[int]) -> Iterator[Run]:
    """Yield a run for each row that release 0.4 listed. It gave a row's cells, but did not describe their tasks."""
    if not (folder / "roster").is_dir():
        return
    candidates = dict.fromkeys([*(run.seed for run in known), *seeds, *range(_SEEDS_TO_TRY)])
    for run in {(run.suite, run.edition): run for run in known if run.edition}.values():
        for seed in candidates:
            place = folder / "roster" / plain_digest([run.suite, run.edition, seed])[:12]
            paths = sorted(place.glob("*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
            for path in paths:
                try:
                    row = Row.model_validate(upgraded_listing(json.loads(path.read_bytes())))
                except (OSError, *DAMAGE):
                    _warn_of_damage(path)
                    continue
                yield run.but(seed=seed, rows=[row], tasks=[], started=0)


def _warn_of_damage(path: Path) -> None:
    _log.warning("%s cannot be read, so its rows may be missing. Repeat their run, which keeps the fits.", path)
