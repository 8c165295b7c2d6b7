"""A real Dask scheduler and two workers on loopback, which share no folder with the run."""

import multiprocessing
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import dre_bench
from dre_bench import InputError
from dre_bench.bench.harness import cluster
from tests.helpers import tiny_suite, write_method

pytestmark = [pytest.mark.usefixtures("folder", "no_figures"), pytest.mark.xdist_group("cluster")]
KILL_DASK_WORKER = "os.kill(os.getppid(), signal.SIGKILL); time.sleep(60)"


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("workers"))
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
        local = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with local:
        yield local.scheduler_address


def test_results_equal_a_local_runs_with_drop_ins_included(scheduler):
    write_method("mine", fit="self.details = {'shares_folder': Path('methods').exists()}")
    suite = tiny_suite(["ulsif", "mine"])
    remote = dre_bench.run(suite, scheduler=scheduler, out="remote")
    pd.testing.assert_frame_equal(remote, dre_bench.run(suite, jobs=1, devices="cpu", out="local"), rtol=1e-5)
    assert set(pd.read_csv("remote/fits.csv").query("method == 'mine'")["details"]) == {'{"shares_folder": false}'}


def test_killing_a_worker_loses_nothing(scheduler):
    flag = Path("killed").absolute()
    write_method("once", fit=f"if not Path('{flag}').exists(): Path('{flag}').touch(); {KILL_DASK_WORKER}")
    trials = dre_bench.run(tiny_suite(["once", "constant"]), scheduler=scheduler)
    assert flag.exists()
    assert trials["status"].tolist() == ["ok"] * 6


def test_a_task_that_always_kills_its_worker_is_reported_and_the_run_ends(scheduler):
    write_method("killer", fit=KILL_DASK_WORKER)
    trials = dre_bench.run(tiny_suite(["killer", "constant"], trials=1), scheduler=scheduler, out="a")
    assert trials["status"].tolist() == ["error", "ok"]
    assert "killed every Dask worker" in Path("a/failures.csv").read_text()


def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("dre_bench.bench.harness.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            dre_bench.run(tiny_suite(), scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_run_whose_workers_have_all_left_says_so_and_ends(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_LOOK_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "_DESERTED_SECONDS", 0.3)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        LocalCluster(n_workers=0, **options) as empty,
        Client(empty, set_as_default=False) as client,
        pytest.raises(InputError, match="All workers have left"),
    ):
        cluster.ClusterSlot(client, "cpu", {}).call((bool,), (bool,), None)
    assert caplog.text.count("Waiting") == 1


def test_all_threads_of_a_gpu_worker_share_one_process(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", False)
    together = threading.Barrier(3)

    def process_id(_):
        together.wait()
        return cluster._call("cuda", (bool,), (os.getpid,), None, frozenset())

    try:
        with ThreadPoolExecutor(3) as threads:
            assert len(set(threads.map(process_id, range(3)))) == 1
    finally:
        cluster._gpu_slot().close()
