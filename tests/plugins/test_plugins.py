"""Drop-in files, entry points, objects and templates."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import InputError, make_method, use
from dre_bench.bench.catalog import catalog
from dre_bench.bench.scaffold import scaffold
from dre_bench.plugins import registry
from dre_bench.plugins.parameters import as_spec
from tests.helpers import ROOT, stored_fits, tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
NOTEBOOK_CELL = """
import numpy as np

class Mine:
    def __init__(self, level):
        self.level = level

    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return np.full(len(x), self.level)
"""


def run(**options):
    return dre_bench.run(tiny_suite(["constant"], trials=2), out="a", jobs=1, **options)


def test_templates_pass_the_check_and_run():
    for kind, name in [("method", "my_method"), ("loss", "my_loss"), ("dataset", "my_data")]:
        scaffold(kind, name)
    assert dre_bench.check("my_method") == dre_bench.check("my_loss") == {}
    trials = run(add_methods=["my_method:strength=2", "my_loss:epochs=2"], add_datasets=["my_data:rows=50"])
    assert trials.value_counts("status").to_dict() == {"ok": 12}
    assert max(fit["stack"] for fit in stored_fits("a")) == 2


@pytest.mark.parametrize("name", ["../escape", "a b", "1st", "constant", "truth", "taken"])
def test_new_refuses_a_name_that_is_unsafe_or_taken(name):
    kept = write("methods/taken.py", "mine")
    with pytest.raises(InputError):
        scaffold("method", name)
    assert (list(Path().rglob("*.py")), kept.read_text()) == ([kept], "mine")


def test_editing_a_plug_in_recomputes_its_rows_alone():
    write_method("mine")
    before = run(add_methods=["mine"])
    write_method("mine", ratio="np.exp(x[:, 0])")
    after = run(add_methods=["mine"])
    assert (before["value"] == after["value"]).tolist() == [True, True, False, False]
    assert len(stored_fits("a")) == 6


def test_a_broken_plug_in_breaks_only_itself_and_shows_its_own_traceback():
    write("methods/broken.py", "import numpy\nimport no_such_package\n")
    assert catalog()["Methods"]["broken"] == "methods/broken.py"
    assert set(run()["status"]) == {"ok"}
    with pytest.raises(InputError, match=r'broken\.py", line 2.*\n +import no_such_package') as raised:
        make_method("broken")
    assert "sources.py" not in str(raised.value)


@pytest.mark.real_workers
def test_an_installed_package_registers_through_an_entry_point(monkeypatch, request):
    write("site/their_package.py", NOTEBOOK_CELL)
    write("site/theirs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    write("site/theirs-1.dist-info/entry_points.txt", "[dre_bench.methods]\ntheirs = their_package:Mine\n")
    monkeypatch.syspath_prepend(Path("site").absolute())
    registry._entry_points.cache_clear()
    request.addfinalizer(registry._entry_points.cache_clear)
    assert run(methods=["theirs:level=2.0"])[["method", "status"]].to_numpy().tolist() == [["theirs", "ok"]] * 2


@pytest.mark.real_workers
def test_an_object_with_no_file_is_reused_only_if_it_declares_a_revision():
    notebook = {"__name__": "notebook"}
    exec(NOTEBOOK_CELL, notebook)
    mine = notebook["Mine"]

    def fits_after(method):
        assert set(run(methods=[method])["status"]) == {"ok"}
        return len(stored_fits("a"))

    assert [fits_after(mine(1.0)), fits_after(mine(1.0))] == [2, 4]
    mine.revision = 1
    assert [fits_after(mine(1.0)), fits_after(mine(1.0)), fits_after(mine(2.0))] == [6, 6, 8]


def test_the_examples_in_the_checkout_work():
    for kind in ("methods", "datasets"):
        shutil.copytree(ROOT / kind, kind)
    assert dre_bench.check("densratio_ulsif:centers=20") == {}
    trials = run(methods=["densratio_ulsif:centers=20"], datasets=["waiting_times:rows=100"])
    assert np.isfinite(trials["value"]).sum() == 2


def test_parameters_are_read_as_typed():
    spec = as_spec("alpha_div: hidden=[8, 4], alpha=-0.5,standardize=False,normalize=none")
    assert spec.params == {"hidden": [8, 4], "alpha": -0.5, "standardize": False, "normalize": "none"}


def test_a_drives_colon_is_part_of_the_path():
    assert as_spec(r"C:\work\mine.py") == use(r"C:\work\mine.py")
    assert as_spec(r"C:/code/mine.py:data=D:\x.csv") == use("C:/code/mine.py", data=r"D:\x.csv")
    assert as_spec("k:level=1") == use("k", level=1)
