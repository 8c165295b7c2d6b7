"""What one row does to its process, or the machine's limits, fail no other row."""

import subprocess
import sys
from pathlib import Path

import pytest

import dre_bench
from dre_bench import use
from tests.helpers import tiny_suite, write, write_method

pytestmark = [pytest.mark.usefixtures("folder", "no_figures"), pytest.mark.real_workers]


def statuses(trials):
    return trials.groupby("method")["status"].agg(list).to_dict()


def test_no_row_meets_the_state_that_a_plug_in_leaves():
    write_method("double", fit="import torch; torch.set_default_dtype(torch.float64)")
    write_method("vandal", fit="np.linalg.solve = np.seterr = None; os.environ['SEEN'] = '1'")
    write_method("innocent", fit="assert 'SEEN' not in os.environ")
    network = use("gan", network="residual", epochs=1, hidden=(4,), label="gan")
    trials = dre_bench.run(tiny_suite(["double", "vandal", network, "innocent", "ulsif"]), jobs=1, devices="cpu")
    assert set(trials["status"]) == {"ok"}


def test_a_worker_that_ran_out_of_memory_is_replaced():
    leak = "os.environ['LEAKED'] = os.environ.get('LEAKED', '') + 'x'; len(os.environ['LEAKED']) < 3 or bytes(2**60)"
    write_method("leaks", fit=leak)
    found = statuses(dre_bench.run(tiny_suite(["leaks"], trials=4), jobs=1, timeout=60))
    assert found == {"leaks": ["ok", "ok", "error", "ok"]}


def test_a_time_out_counts_no_import_wherever_it_is_made(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    write("slow_library.py", "import time; time.sleep(0.8)")
    write_method("imports", fit="import slow_library")
    write_method("then_hangs", fit="import slow_library; time.sleep(600)")
    suite = tiny_suite(["constant", "imports", "then_hangs"], datasets=["shifted_diabetes"], trials=1)
    found = statuses(dre_bench.run(suite, jobs=2, timeout=0.5))
    assert found == {"constant": ["ok"], "imports": ["ok"], "then_hangs": ["timeout"]}


@pytest.mark.parametrize(("limit", "is_capped"), [("-n", True), ("-Sn", False)])
def test_a_low_limit_on_open_files_is_raised_or_else_caps_the_jobs(limit, is_capped):
    script = """
        import dre_bench
        from dre_bench.bench.harness.plan import make_plan
        from dre_bench.bench.execution import Resources, execute
        from pathlib import Path

        suite = dre_bench.load_suite("smoke")
        plan = make_plan(suite, [dre_bench.use("constant")], [dre_bench.use("chasm")], 8, 0, None)
        print(*execute(plan, Path("a"), Resources(jobs=4), progress=False).scores["status"])
        """
    command = f"ulimit {limit} 28 && {sys.executable} {write('script.py', script)}"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, timeout=100)
    assert done.stdout.split() == ["ok"] * 8, done.stderr
    assert ("allows only" in done.stderr) == is_capped
