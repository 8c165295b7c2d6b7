import subprocess
import sys
import tempfile
import timeit

from .common import Timed


def _call(*arguments):
    subprocess.run([sys.executable, "-m", "dre_bench", *arguments], check=True, capture_output=True)


class StartUp(Timed):
    timer = timeit.default_timer

    def time_help(self):
        _call("--help")


class EndToEnd(Timed):
    rounds = 2
    timer = timeit.default_timer

    def time_small_suite(self):
        with tempfile.TemporaryDirectory() as out:
            rows = ["--method", "alpha_div", "--method", "ulsif", "--where", "dim=10"]
            _call("run", "--suite", "smoke", *rows, "--devices", "cpu", "--jobs", "2", "--out", out)
