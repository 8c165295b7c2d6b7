"""Recording which of the user's files a plug-in really reads, through Python's audit events.

A compiler does the same for ``make``. Reads that Python does not see are missed, such as those of C++ libraries.
"""

import os
import shlex
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, NamedTuple

from dre_bench.plugins.digests import content_hash
from dre_bench.plugins.user_code import is_installed

METHOD_EVENT = "dre_bench.method"  # raised with the name whenever a method is looked up by one
ABSENT = "absent"
_UNSETTLED = "changed while in use"  # which matches no file
_NOT_THE_USERS = (Path(__file__).parents[1], Path("/proc"), Path("/sys"), Path("/dev/fd"))
_CLOCK_TICK = 10_000_000  # the nanoseconds by which a file's time may lag behind
_LARGE_BYTES = 1_000_000  # from this size on, a file's unchanged size and time are trusted


class FileState(NamedTuple):
    """A file as it was when it was read."""

    digest: str
    size: int = 0
    modified: int = 0  # in nanoseconds
    is_fresh: bool = False  # it changed during the task, so the plug-in may have written it unseen


@dataclass
class Reads:
    """What a plug-in has read. A file under ``directory`` is named relative to it, so that a project can be moved."""

    directory: str = ""
    files: dict[str, FileState] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)
    methods: dict[str, str] = field(default_factory=dict)  # the digest of each that it made by name

    def joined(self, other: "Reads") -> "Reads":
        written = sorted({*self.written, *other.written})
        return Reads(other.directory, self.files | other.files, written, self.methods | other.methods)


def state_of(path: Path, known: FileState | None = None) -> FileState | None:
    """Return a file's state, or None for a folder, a pipe or a device. ``known`` spares hashing a large file again."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return None
        stamp = status.st_size, status.st_mtime_ns
        if known and status.st_size >= _LARGE_BYTES and stamp == (known.size, known.modified):
            return known
        return FileState(content_hash(path), *stamp)
    except OSError:
        return FileState(ABSENT)


class Recorder:
    """Gathers reads over all the tasks of a process, since a plug-in may keep what an earlier task read."""

    def __init__(self) -> None:
        self._directory = Path.cwd()
        self._files: dict[Path, FileState] = {}
        self._written: set[Path] = set()
        self._methods: set[str] = set()
        self._handed_over: set[Path] = set()
        self._missed: set[Path] = set()  # looked for in vain in this task
        self._started = 0
        time.sleep(_CLOCK_TICK / 1e9)  # so that a file saved just before the run cannot pass for the plug-in's output

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record what any thread reads in this context, in place of any outer recorder."""
        global _active
        _install_hook()
        outer, _active = _active, self
        self._started = time.time_ns() - _CLOCK_TICK
        try:
            yield
        finally:
            _active = None
            self._end_task()
            _active = outer

    def reads(self) -> Reads:
        """Return all that was read so far. The methods' digests are left for the run's process to fill in."""
        # Temporary files are of no interest once they are gone.
        gone = {path for path in self._written if not os.path.lexists(path)}
        self._written -= gone
        self._files = {path: state for path, state in self._files.items() if path not in gone}
        files = {self._name(path): state for path, state in self._files.items()}
        written = sorted(map(self._name, self._written))
        return Reads(str(self._directory), files, written, dict.fromkeys(sorted(self._methods), ""))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._directory) if path.is_relative_to(self._directory) else path)

    def _on_open(self, name: Any, mode: Any, flags: int) -> None:
        if (path := _users_file(name)) is None:
            return
        if flags & (os.O_TRUNC | os.O_EXCL | os.O_WRONLY):
            self._note_written(path)
        elif flags & os.O_RDWR:  # as np.memmap opens a file, whether or not it will write
            self._hand_over(path)
        elif path not in self._written:
            self._note_read(path)

    def _on_rename(self, source: Any, target: Any, *folders: Any) -> None:
        for path in filter(None, map(_users_file, (source, target))):
            self._note_written(path)

    def _on_popen(self, program: Any, arguments: Any, folder: Any, environment: Any) -> None:
        given = arguments if isinstance(arguments, list | tuple) else [arguments]
        for word in _words([program or "", *given]):
            self._hand_over(_users_file(os.path.join(os.fsdecode(folder or ""), word)))

    def _on_system(self, command: Any) -> None:
        self._on_popen(None, command, None, None)

    def _on_native_open(self, name: Any) -> None:
        self._hand_over(_users_file(name))

    def _on_method(self, name: str) -> None:
        self._methods.add(name)

    def _hand_over(self, path: Path | None) -> None:
        """Note a file that goes to code which reads or writes unseen. The end of the task shows which it did."""
        if path is None or path in self._written:
            return
        if os.path.isfile(path):
            self._note_read(path)
            self._handed_over.add(path)
        elif not os.path.lexists(path):
            self._missed.add(path)

    def _note_written(self, path: Path) -> None:
        if path.suffix != ".py":  # code is never a log or a cache
            self._written.add(path)

    def _note_read(self, path: Path) -> None:
        before = self._files.get(path)
        if (now := state_of(path, before)) is None:
            return
        if now.digest == ABSENT:
            self._missed.add(path)
        # Once it has had two versions, later fits may rest on either.
        digest = now.digest if before is None or before.digest == now.digest else _UNSETTLED
        self._files[path] = now._replace(digest=digest, is_fresh=now.modified >= self._started)

    def _end_task(self) -> None:
        for path in self._handed_over:
            self._note_read(path)
        for path in filter(os.path.isfile, self._missed):
            self._note_written(path)
        self._handed_over.clear()
        self._missed.clear()


_HANDLERS: dict[str, Any] = {
    "open": Recorder._on_open,
    "os.rename": Recorder._on_rename,
    "subprocess.Popen": Recorder._on_popen,
    "os.system": Recorder._on_system,
    "ctypes.dlopen": Recorder._on_native_open,
    "sqlite3.connect": Recorder._on_native_open,
    METHOD_EVENT: Recorder._on_method,
}
_active: Recorder | None = None
_thread = threading.local()


def modified_since(nanoseconds: int) -> Path | None:
    """Return a file that the plug-in has read in this process and that was modified after this time, if any."""
    files = _active._files if _active else {}
    return next((path for path, state in files.items() if state.modified > nanoseconds), None)


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)  # which cannot be removed again


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _HANDLERS or (recorder := _active) is None or getattr(_thread, "is_in_hook", False):
        return
    _thread.is_in_hook = True  # hashing a file opens it
    try:
        with suppress(OSError, ValueError, TypeError):  # a bad path is for the plug-in's own call to refuse
            _HANDLERS[event](recorder, *arguments)
    finally:
        _thread.is_in_hook = False


def _users_file(name: Any) -> Path | None:
    """Return the full path of one of the user's files, with bytecode mapped to its source, or None for any other."""
    if not isinstance(name, str | bytes | os.PathLike):  # a descriptor
        return None
    return _unless_installed(os.path.join(os.getcwd(), os.fsdecode(name)))


@lru_cache(maxsize=4096)
def _unless_installed(name: str) -> Path | None:
    if name.endswith(".pyc"):
        with suppress(ValueError):  # bytecode that has no source
            name = source_from_cache(name)
    path = Path(name)
    if "__pycache__" in path.parts or any(path.is_relative_to(folder) for folder in _NOT_THE_USERS):
        return None
    return None if is_installed(path) else path


def _words(arguments: list[Any]) -> Iterator[str]:
    """Yield whatever may name a file in a command: an argument, a word of a shell's line, or an option's value."""
    previous = ""
    for argument in map(os.fsdecode, arguments):
        yield argument
        words = shlex.shlex(argument, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        with suppress(ValueError):  # an open quote
            for word in words:
                yield word.rpartition("=")[2]
                if previous == "-m":  # as Python takes a module
                    yield word.replace(".", os.sep) + ".py"
                previous = word
