"""The versions, commit and machine that computed a result."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from dre_bench import __version__

_PACKAGES = ("torch", "numpy", "scipy", "scikit-learn", "lightgbm", "pandas", "joblib")


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of Python, this package and the installed libraries that results depend on."""
    versions = {"dre_bench": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def provenance() -> dict[str, str]:
    """Return the versions, the commit and the machine."""
    machine = {"platform": f"{platform.system()} {platform.machine()}", "processor": _processor()}
    return {**library_versions(), "commit": _commit(), **machine}


@cache
def _processor() -> str:
    """Return the processor's name. On Linux ``platform`` does not know it, so it is read from /proc."""
    with suppress(OSError, KeyError):
        lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
        facts = {name.strip(): value.strip() for name, _, value in lines}
        return f"{facts['model name']}, family {facts['cpu family']}, model {facts['model']}"
    return platform.processor()


@cache  # the code that was imported does not change
def _commit() -> str:
    """Return this package's git commit, marked if the checkout has changes, or "unknown"."""
    root = Path(__file__).parents[2]
    with suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError, KeyError):
        if not (root / ".git").exists():
            installed = metadata.distribution("dre-bench")
            origin = json.loads(installed.read_text("direct_url.json") or "{}")
            return str(origin["vcs_info"]["commit_id"][:12])
        commit = _git(root, "rev-parse", "--short=12", "HEAD").strip()
        changes = _git(root, "status", "--porcelain", "dre_bench")
        return f"{commit}-modified" if changes else commit
    return "unknown"


def _git(root: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL)
