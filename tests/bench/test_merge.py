"""One label in a merged folder is one method."""

from pathlib import Path

import pytest

import dre_bench
from dre_bench import InputError, use
from dre_bench.plugins.parameters import as_spec
from tests.helpers import tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


def run_on(dim, method):
    datasets = [use("gaussian_shift", dim=dim, rows=30, test_rows=10)]
    dre_bench.run(tiny_suite([method], datasets=datasets, trials=1), out=f"dim{dim}")


def test_runs_on_different_tasks_merge_only_if_a_plug_ins_code_is_the_same():
    write_method("own")
    run_on(1, "own"), run_on(2, "own")
    assert len(dre_bench.merge(["dim1", "dim2"], out="same")) == 2
    write_method("own", ratio="np.ones(len(x))")
    run_on(3, "own")
    with pytest.raises(InputError, match="code of own"):
        dre_bench.merge(["dim1", "dim3"], out="mixed")
    assert not Path("mixed").exists()


@pytest.mark.parametrize("other", ["gaussian", "ulsif:centers=9"])
def test_runs_on_different_tasks_do_not_merge_if_one_label_names_other_methods_or_settings(other):
    run_on(1, use("ulsif", label="ours")), run_on(2, use(as_spec(other), label="ours"))
    with pytest.raises(InputError, match="of ours"):
        dre_bench.merge(["dim1", "dim2"], out="mixed")


def test_a_merge_has_the_rows_of_earlier_runs_and_deletes_no_file_of_the_users():
    run_on(1, "gaussian"), run_on(1, "entropy"), run_on(2, "entropy")
    notes = write("both/runs/notes.json.gz", "mine")
    assert len(dre_bench.merge(["dim1", "dim2"], out="both")) == 3
    assert dre_bench.merge("dim2", out="both")["method"].tolist() == ["entropy"]
    assert notes.read_text() == "mine"
    with pytest.raises(InputError, match="Unknown row"):
        dre_bench.table("both", rows="gaussian")
