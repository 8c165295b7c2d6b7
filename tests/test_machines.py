"""GPUs that do not work, killed parents, old interpreters and other platforms."""

import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
import torch
from packaging.requirements import Requirement

import dre_bench
from dre_bench import InputError, use
from dre_bench.bench.harness.slots import LocalSlot
from dre_bench.bench.harness.worker import Failure, guarded
from dre_bench.plugins.parameters import as_spec
from tests.helpers import ROOT, is_running, stored_fits, tiny_suite, wait_until, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that fails")
@pytest.mark.real_workers
def test_a_gpu_that_is_counted_but_fails_is_left_out_with_one_line(monkeypatch, caplog):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    suite = tiny_suite([use("gan", epochs=1)])
    with monkeypatch.context() as patch, pytest.raises(InputError, match="1 of 1 GPUs cannot be used"):  # noqa: PT012
        patch.setattr(LocalSlot, "call", lambda *_: Failure("error", "as the real worker finds below"))
        dre_bench.run(suite, devices="cuda:0")
    assert set(dre_bench.run(suite, jobs=1, out="a")["status"]) == {"ok"}
    assert {fit["device"] for fit in stored_fits("a")} == {"cpu"}
    (line,) = caplog.text.splitlines()
    assert "networks train on the CPU: " in line


def test_torchs_lack_of_memory_on_a_cpu_is_recognised():
    assert guarded(torch.empty, 2**55).out_of_memory
    assert not guarded(torch.empty, -1).out_of_memory


def test_a_network_that_cannot_fit_is_refused_up_front():
    with pytest.raises(InputError, match="the limit is 1,000,000,000"):
        dre_bench.run(tiny_suite(["gan:hidden=[1000000,1000000]"]))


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
    ["exec('press()')", "with contextlib.suppress(BaseException): press()", "weakref.finalize(set(), press)"],
    ids=["generated code", "a bare except", "a callback"],
)
def test_ctrl_c_ends_a_run_wherever_in_an_import_it_lands(place):
    body = f"""
        import contextlib, signal, time, weakref

        def press(*_):
            signal.raise_signal(signal.SIGINT)

        {place}
        time.sleep(20)
        open("went on", "w").close()
        """
    write("methods/pressed.py", body)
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


def test_a_drives_colon_is_part_of_the_path():
    assert as_spec(r"C:\work\mine.py") == use(r"C:\work\mine.py")
    assert as_spec(r"C:/code/mine.py:data=D:\x.csv") == use("C:/code/mine.py", data=r"D:\x.csv")
    assert as_spec("k:level=1") == use("k", level=1)


def test_make_replaces_an_environment_of_an_old_python():
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, name)
    write(".venv/bin/python", "#!/bin/sh\nexit 1").chmod(0o755)
    write("newer", '#!/bin/sh\necho "$@" >> calls').chmod(0o755)
    subprocess.run(["make", ".venv/.run", "PYTHON=./newer", "INSTALL=true"], check=True, capture_output=True)
    assert "venv --clear" in Path("calls").read_text()


def test_lightgbm_must_be_one_that_works_beside_our_scikit_learn():
    (needed,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["lightgbm"]
    assert "4.5.0" not in Requirement(needed).specifier
