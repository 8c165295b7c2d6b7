"""A GPU that does not work, and networks that do not fit in memory."""

import pytest
import torch

import dre_bench
from dre_bench import InputError, use
from dre_bench.bench.harness.slots import LocalSlot
from dre_bench.bench.harness.worker import Failure, guarded
from tests.helpers import stored_fits, tiny_suite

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
