"""Save and load models.

A file has a line that gives its format, a line with the SHA-256 of the rest, a line of JSON, and then a pickle.
"""

import gc
import hashlib
import json
import pickle
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dre_bench.common.errors import describe
from dre_bench.common.provenance import library_versions
from dre_bench.methods.shared.base import LogRatio, chunks
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.weighting.table_model import TableModel

FORMAT = 2
_MAGIC = b"dre_bench model, format "


def dump_model(model: TableModel) -> bytes:
    try:
        pickled = pickle.dumps(model, protocol=5)
    except (Exception, SystemExit) as error:
        raise InputError(f"The model cannot be saved, as its method does not pickle. {describe(error)}") from error
    facts = {"versions": library_versions(), "read_with": model._spelling.given()}
    body = b"%s\n%s" % (json.dumps(facts).encode(), pickled)
    return b"%s%d\n%s\n%s" % (_MAGIC, FORMAT, _checksum(body), body)


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def load_model(path: Path) -> TableModel:
    facts, pickled = _read(path)
    try:
        model: TableModel = pickle.loads(pickled)
    except (Exception, SystemExit) as error:
        now = library_versions()
        then = json.loads(facts).get("versions", {})
        others = ", ".join(f"{name} {version}" for name, version in then.items() if now.get(name) != version)
        hint = f" It was saved with {others}." if others else ""
        raise InputError(f"Cannot read {path}: {describe(error)}.{hint}") from error
    return model


def _read(path: Path) -> tuple[bytes, bytes]:
    """Check a file's format and checksum, and return its JSON and its pickle."""
    try:
        with path.open("rb") as stream:
            heading = stream.readline(100)
            version = heading.removeprefix(_MAGIC).removesuffix(b"\n")
            if not (heading.startswith(_MAGIC) and version.isdigit() and int(version)):
                raise InputError(f"{path} is not a model that `weights --save` wrote.")
            if int(version) > FORMAT:
                raise InputError(f"{path} was saved by a later release of dre_bench. Upgrade to open it.")
            content = stream.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if int(version) == 1:  # it held only the pickle
        return b"{}", content
    checksum, _, body = content.partition(b"\n")
    if checksum != _checksum(body):
        raise InputError(f"{path} is damaged: its checksum does not match. Use another copy, or save it again.")
    facts, _, pickled = body.partition(b"\n")
    return facts, pickled


def held_row_warnings(model: LogRatio, samples: Sides) -> list[str]:
    """Count the rows of the user's tables that a model holds, so that nobody shares them unawares."""
    count = 0
    for side in samples:
        count += sum(_held(model, rows, seen=set()).sum() for rows in chunks(side, 20_000))
    if not count:
        return []
    warning = f"The saved model holds {count:,} of the {sum(map(len, samples)):,} rows of your tables, exactly."
    return [f"{warning} Share it only as you would share them."]


def _held(part: Any, x: Array, seen: set[int]) -> np.ndarray:
    """Mark the rows of ``x`` that are in some array within ``part``. They are scaled on the way as the model does."""
    if isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.shape[1:] == x.shape[1:]:
        return _are_among(x, part)
    held = np.zeros(len(x), bool)
    if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
        return held
    seen.add(id(part))
    if isinstance(part, LogRatio):
        x = part.scaler(x)
    for inner in gc.get_referents(part):
        held |= _held(inner, x, seen)
    return held


def _are_among(x: Array, stored: Array) -> np.ndarray:
    """Mark the rows of ``x`` that equal a stored row in single precision, which a model may have kept them in."""
    is_among = np.isin(x[:, 0].astype(np.float32), stored[:, 0].astype(np.float32))
    if is_among.any():
        stored_rows = set(map(bytes, stored.astype(np.float32, order="C")))
        likely_rows = x[is_among].astype(np.float32, order="C")
        is_among[is_among] = [bytes(row) in stored_rows for row in likely_rows]
    return is_among
