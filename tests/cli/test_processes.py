"""The command as a process: Ctrl-C, a killed parent, and the environment that it starts in."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.helpers import ROOT, is_running, wait_until, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


def start(*arguments):
    # A shell's background jobs ignore SIGINT, and their children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [sys.executable, "-m", "dre_bench", "run", "--suite", "smoke", "--jobs", "1", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)
    signal.signal(signal.SIGINT, previous)
    return process


def test_a_worker_that_holds_the_gil_and_its_subprocess_end_with_their_parent():
    child = "import ctypes, subprocess; subprocess.Popen(['sleep', '100']); Path('stuck').touch()"
    write_method("stuck", fit=f"{child}; ctypes.PyDLL(None).sleep(100)")
    with start("--method", "stuck") as process:
        wait_until(Path("stuck").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_until(lambda: not any(map(is_running, family)), 20)


def is_importing(process):
    return any("numpy" in mapping.path for mapping in process.memory_maps())


def is_starting_a_worker(process):
    return any("popen_loky" in " ".join(x.cmdline()) and is_importing(x) for x in process.children())


@pytest.mark.parametrize("moment", [is_importing, is_starting_a_worker])
def test_ctrl_c_during_start_up_is_quiet(moment):
    write_method("slow", fit="time.sleep(100)")
    with start("--method", "slow") as process:
        wait_until(lambda: moment(psutil.Process(process.pid)))
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == 130


@pytest.mark.parametrize(
    "place",
    ["exec('press()')", "with contextlib.suppress(BaseException): press()\npress()"],
    ids=["once in generated code", "again after a bare except swallowed it"],
)
def test_ctrl_c_during_a_plug_ins_import_ends_the_run_quietly(place):
    start_of_file = "import contextlib, signal\ndef press(): signal.raise_signal(signal.SIGINT)"
    write("methods/pressed.py", f"{start_of_file}\n{place}\nopen('went on', 'w').close()")
    with start("--method", "pressed") as process:
        assert process.communicate(timeout=60)[1] == b""
        assert process.returncode == 130
    assert not Path("went on").exists()


def test_the_installed_command_finds_the_users_modules_and_survives_a_narrow_code_page():
    write("helper.py", "")
    write_method("mine", fit="import helper")
    command, environment = Path(sys.executable).with_name("dre-bench"), {**os.environ, "PYTHONIOENCODING": "cp1252"}
    assert b"passes" in subprocess.check_output([command, "check", "mine"])
    assert b"alpha_div" in subprocess.check_output([command, "list"], env=environment)


def test_make_replaces_an_environment_of_an_old_python():
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, name)
    write(".venv/bin/python", "#!/bin/sh\nexit 1").chmod(0o755)
    write("newer", '#!/bin/sh\necho "$@" >> calls').chmod(0o755)
    subprocess.run(["make", ".venv/.run", "PYTHON=./newer", "INSTALL=true"], check=True, capture_output=True)
    assert "venv --clear" in Path("calls").read_text()
