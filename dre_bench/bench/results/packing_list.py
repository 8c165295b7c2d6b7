"""Choosing the source files that an exported file holds, and keeping the author's paths out of it."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dre_bench.bench.results.archive import is_inside
from dre_bench.plugins.digests import content_hash
from dre_bench.plugins.reads import ABSENT
from dre_bench.protocol import InputError

# A file of any other kind that a fit read is data.
_SOURCE_SUFFIXES = {".py", ".r", ".jl", ".m", ".sh", ".stan", ".c", ".cpp", ".h", ".cu", ".pyx"}
_SYSTEM_FOLDERS = ("/bin/", "/etc/", "/lib", "/opt/", "/usr/", sys.prefix, sys.base_prefix)
_ABSOLUTE_PATH = re.compile(r"(?<![\w./\\:])(?:[A-Za-z]:\\|/)(?:[^\s/\\'\",]+[/\\])*(?=[^\s/\\'\",])")


class PackingList:
    """The user's files behind some results, each under a name that is relative to the project's folder."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._code: dict[Path, set[str]] = {}  # the digests that the results are of
        self._outside: list[Path] = []  # folders that hold code from elsewhere
        self.data: dict[str, str] = {}  # the digest of each of the project's other files that a fit read
        self.data_outside: set[str] = set()

    def add_code(self, digests: Mapping[str, str]) -> None:
        for name, digest in digests.items():
            self._code.setdefault(self._project / name, set()).add(digest)

    def add_inputs(self, digests: Mapping[str, str]) -> dict[str, str]:
        """Add the files that a row read, and return those of the project, which a reviewer needs too."""
        present = {name: digest for name, digest in digests.items() if digest != ABSENT}
        code = {name: digest for name, digest in present.items() if Path(name).suffix.lower() in _SOURCE_SUFFIXES}
        self.add_code(code)
        needed = {name: digest for name, digest in present.items() if is_inside(name)}
        for name in present.keys() - code.keys():
            if name not in needed and not name.startswith(_SYSTEM_FOLDERS):
                self.data_outside.add(name)
            elif name in needed and self.data.setdefault(name, needed[name]) != needed[name]:
                raise InputError(f"These rows read two versions of {name}. Export each by itself, with --rows.")
        return needed

    def contents(self) -> dict[str, bytes]:
        """Read the source files, which must still be those that gave the results."""
        contents = {}
        for path, digests in sorted(self._code.items()):
            name = self._name_of(path)
            # The project may have been moved, with its results.
            found = [place for place in (path, Path(name)) if place.is_file() and {content_hash(place)} == digests]
            if not found:
                raise InputError(
                    f"{path} is gone or has changed since the run, so it is not the code that gave these scores. "
                    "Run it again, leave its rows out of --rows, or export with --no-code."
                )
            contents[name] = found[0].read_bytes()
        return contents

    def scrubbed(self, value: Any) -> Any:
        """Return plain JSON without absolute paths. A packed file gets its name in the archive."""
        if isinstance(value, dict):
            return {self.scrubbed(key): self.scrubbed(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.scrubbed, value))
        if not isinstance(value, str) or not ("/" in value or "\\" in value):
            return value
        for path in self._code:
            if self._project / value == path:
                return self._name_of(path)
            value = value.replace(str(path), self._name_of(path))
        if self._project.parent != self._project:
            value = value.replace(str(self._project / "_")[:-1], "")
        return _ABSOLUTE_PATH.sub(".../", value)

    def _name_of(self, path: Path) -> str:
        if path.is_relative_to(self._project) and is_inside(name := path.relative_to(self._project).as_posix()):
            return name
        root = import_root(path)
        if root not in self._outside:
            self._outside.append(root)
        return f"outside/{self._outside.index(root) + 1}/{path.relative_to(root).as_posix()}"


def import_root(path: Path) -> Path:
    """Return the folder from which a module is imported: the nearest that is no package."""
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists() or folder == folder.parent)
