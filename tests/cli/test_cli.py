"""Exit codes and messages, of the command line."""

import inspect
import subprocess
import sys

import pytest
import typer

import dre_bench
from dre_bench.cli import main as cli_main
from dre_bench.cli.main import app
from dre_bench.reading.loading import Spelling
from dre_bench.weighting.encoding.reader import Reader, ReaderOptions
from tests.helpers import write_method


@pytest.fixture
def main(folder, monkeypatch, capsys):
    """In this process, which spares the imports."""

    def call(arguments, code):
        monkeypatch.setattr(sys, "argv", ["dre-bench", *arguments.split()])
        monkeypatch.setattr(sys, "path", sys.path.copy())
        with pytest.raises(SystemExit) as ending:
            cli_main.main()
        assert ending.value.code == code
        return "".join(capsys.readouterr())

    return call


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
def test_bad_usage_exits_2_with_one_message(arguments, message, main):
    assert message in main(arguments, 2)


def test_errors_in_trials_or_checks_exit_1(main, no_figures):
    write_method("raises", fit="1 / 0")
    assert "ZeroDivisionError" in main("run --suite smoke --method raises", 1)
    assert "FAIL fit" in main("check raises", 1)


def test_the_version_is_printed(main):
    assert main("--version", 0) == f"dre_bench {dre_bench.__version__}\n"


def test_check_names_each_step_as_it_begins(main):
    write_method("sound")
    assert "Checking fit (1 of 13)\nChecking shape (2 of 13)\n" in main("check sound", 0)


def test_a_real_process_gives_no_traceback(cli):
    assert cli("report", "nowhere", expect=2).startswith("Error: nowhere holds no run")


def test_every_exported_name_resolves():
    assert all(getattr(dre_bench, name).__name__ == name for name in dre_bench.__all__)


def test_the_package_lists_its_names_and_has_a_version_of_its_own():
    assert set(dre_bench.__all__) <= set(dir(dre_bench))
    assert dre_bench.__version__ != "0.1.0"  # which two releases had


def test_a_benchmark_run_imports_nothing_of_the_weighting_wing(folder):
    write_method("mine", fit="import sys; assert not any('dre_bench.weighting' in x for x in sys.modules)")
    command = (
        "-X importtime -m dre_bench run --suite smoke --where dim=10 --method mine --reference --trials 1 --jobs 1"
    )
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True, check=True)
    assert "dre_bench.bench.reports.output" in done.stderr
    assert "dre_bench.weighting" not in done.stderr


@pytest.mark.parametrize("name", ["weights", "drift", "compare", "apply"])
def test_the_options_are_the_same_in_python_on_the_command_line_and_for_mypy(name):
    keywords = inspect.signature(getattr(dre_bench, name)).parameters.keys()
    assert {option.name for option in typer.main.get_command(app).commands[name].params} == keywords - {"verbose"}
    assert ReaderOptions.__annotations__ == Reader.__annotations__ | Spelling.__annotations__
