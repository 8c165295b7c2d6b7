"""Exit codes and messages, from a real command line."""

import subprocess
import sys

import pytest

import dre_bench
from tests.helpers import write_method


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "dre_bench", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "weights" in done.stdout
    assert not any(package in done.stderr for package in ("torch", "pandas", "scipy", "sklearn", "matplotlib"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --suite tabel5", "Did you mean 'table5'?"),
        ("run --suite smoke --trails 3", "--trials"),
        ("run --suite smoke --where dim", "--where dim=10,50"),
        ("report nowhere", "holds no run"),
        ("weights --numerator a.csv --denominator b.csv --out w.csv", "Cannot read a.csv"),
    ],
)
def test_bad_usage_exits_2_without_a_traceback(cli, arguments, message):
    output = cli(*arguments.split(), expect=2)
    assert message in output
    assert "Traceback" not in output


def test_errors_in_trials_or_checks_exit_1(cli):
    write_method("raises", fit="1 / 0")
    assert "ZeroDivisionError" in cli("run", "--suite", "smoke", "--method", "raises", "--jobs", 1, expect=1)
    assert "FAIL fit" in cli("check", "raises", expect=1)


def test_every_exported_name_resolves():
    assert all(getattr(dre_bench, name).__name__ == name for name in dre_bench.__all__)
