"""Save and load models.

A file has a line that gives its format, a line with the SHA-256 of the rest, a line of JSON, and then a pickle.
"""

import hashlib
import json
import pickle
from pathlib import Path

from dre_bench.common.errors import describe
from dre_bench.common.provenance import library_versions
from dre_bench.protocol import InputError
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


def load_model(path: Path) -> TableModel:
    facts, pickled = _read(path)
    try:
        model: TableModel = pickle.loads(pickled)
    except (Exception, SystemExit) as error:
        now, then = library_versions(), json.loads(facts).get("versions", {})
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
            content = as_current_model(int(version), stream.read())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    checksum, _, body = content.partition(b"\n")
    if checksum != _checksum(body):
        raise InputError(f"{path} is damaged: its checksum does not match. Use another copy, or save it again.")
    facts, _, pickled = body.partition(b"\n")
    return facts, pickled


def as_current_model(version: int, content: bytes) -> bytes:
    """Convert what follows a file's first line to the current format. Format 1 held only the pickle."""
    if version > 1:
        return content
    body = b"{}\n" + content
    return _checksum(body) + b"\n" + body


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
