"""A result travels as one file, which a stranger can rank without running it, and check by running it."""

import json
import shutil
import sys
import zipfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError, use
from dre_bench.bench.harness.recipes import made, recipe_of
from dre_bench.bench.results import archive
from dre_bench.cli.main import app
from dre_bench.metrics.truth import MSE
from tests.helpers import STORED, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
TILT = "np.exp(x[:, 0] / 2 - 0.25)"


def members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rewrite(path, changes, original="ours.zip"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in (members(original) | changes).items():
            if content is not None:
                file.writestr(name, content)
    return path


def with_errors_times(factor, original="ours.zip"):
    scores = json.loads(members(original)["scores.json"])
    for trial in (trial for cell in scores["trials"].values() for trial in cell.values()):
        trial["scores"] = {key: factor * value for key, value in trial["scores"].items()}
    return {"scores.json": json.dumps(scores)}


@pytest.fixture
def exported(small_core):
    write_method("own", ratio=TILT)
    dre_bench.run("core", methods="own", out="a")
    return dre_bench.export("a", rows="own=Ours", out="ours.zip")


def test_a_row_takes_the_same_place_elsewhere_and_nothing_of_the_file_runs(exported, capsys):
    assert exported == ["run.json", "scores.json", "code/methods/own.py"]
    expected = dre_bench.leaderboard("a", versus="gan").rename(index={"own": "Ours"})
    rewrite("ours2.zip", {"code/methods/own.py": "open('ran', 'w')"})
    shutil.rmtree("a"), shutil.rmtree("methods")
    standing = dre_bench.leaderboard("ours2.zip", versus="gan", out="standing.tex", verbose=True)
    pd.testing.assert_frame_equal(standing.drop(columns="reported"), expected)
    assert standing.index[standing["reported"]].tolist() == ["Ours"]
    assert "Ours¶" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"(?s)needs --trust.*code/methods/own\.py"):
        dre_bench.verify("ours2.zip")
    assert not Path("ran").exists()


def test_a_file_replaces_no_shipped_score_and_no_end_of_the_scale(small_core):
    dre_bench.run("core", methods=["gan", "constant"], reference=True, out="a")
    dre_bench.export("a", rows="gan,constant", out="ours.zip")
    pd.testing.assert_frame_equal(
        dre_bench.leaderboard(rewrite("x.zip", with_errors_times(9))), dre_bench.leaderboard()
    )


def test_a_file_takes_no_name_and_removes_no_shipped_row(exported):
    dre_bench.export("a", rows="own=gan", out="gan.zip")
    assert dre_bench.leaderboard("gan.zip").loc["gan", "score"] == dre_bench.leaderboard().loc["gan", "score"]
    dre_bench.export("a", out="own.zip")
    write_method("own", ratio="np.ones(len(x))")
    dre_bench.run("core", methods="own", out="b")
    assert dre_bench.leaderboard(["own.zip", "b"]).loc["own", "score"] == 0
    scores = json.loads(members("ours.zip")["scores.json"])
    moved = scores | {"rows": {key: [9.0] * 4 for key in scores["rows"]}}
    with pytest.raises(InputError, match="and the shipped scores drew other rows"):
        dre_bench.leaderboard(rewrite("moved.zip", {"scores.json": json.dumps(moved)}))


def test_a_swapped_recipe_and_a_hidden_task_fail(small_core, capsys):
    write_method("own", ratio="np.ones(len(x))")
    dre_bench.run("core", methods=["own", "constant", "truth"], seed=7, out="a")
    dre_bench.export("a", out="ours.zip")
    run, scores = (json.loads(members("ours.zip")[name]) for name in ("run.json", "scores.json"))
    rows = {row["label"]: row for row in run["rows"]}
    rows["own"]["recipe"] = rows["constant"]["recipe"]  # which gives the same scores
    for trial in scores["trials"][rows["constant"]["cells"][run["tasks"][0]["id"]]["key"]].values():
        trial["scores"] = dict.fromkeys(trial["scores"], 0.0)
    forged = rewrite("forged.zip", {"run.json": json.dumps(run), "scores.json": json.dumps(scores)})
    assert not dre_bench.verify(forged, trust=True, verbose=True)["agrees"].any()
    text = " ".join(capsys.readouterr().out.split())
    assert all(words in text for words in ("its recipe makes the built-in constant", "leave shift out of the standing"))


def test_another_seed_takes_the_ends_of_its_scale_along(small_core):
    for seed in (7, 0):
        dre_bench.run("core", methods=["entropy", "constant", "truth"], seed=seed, out="a")
        dre_bench.export("a", rows="entropy=Ours", out=f"{seed}.zip")
    assert dre_bench.leaderboard("7.zip").loc["Ours", "score"] == dre_bench.leaderboard("a", seed=7).score["entropy"]
    with pytest.raises(InputError, match=r"7\.zip has seed 7; 0\.zip has seed 0"):
        dre_bench.leaderboard(["7.zip", "0.zip"])


SUITE = """
    import dre_bench
    from dre_bench.metrics.truth import LOG_ERROR

    def doubled(outcome):
        return 2 * LOG_ERROR.score(outcome)

    shift = dre_bench.use("gaussian_shift", dim=2, rows=40, test_rows=40)
    own_error = dre_bench.Metric("doubled", "Doubled", doubled)
    SUITE = dre_bench.Suite(
        name="own",
        methods=["own", dre_bench.tuned("ulsif:centers=5", 2), "constant", "truth"],
        datasets=[dre_bench.task(shift, kind="one", error=own_error), "chasm:rows=40"],
        metrics=[LOG_ERROR],
        trials=2,
    )
    """


def test_a_suite_of_ones_own_travels_without_data_or_paths_and_is_verified_elsewhere(monkeypatch, tmp_path, capsys):
    write("shared_code/kit/__init__.py", ""), write("shared_code/kit/levels.py", "SCALE = 0.5")
    monkeypatch.syspath_prepend(tmp_path / "shared_code")
    Path("author").mkdir()
    with chdir("author"):
        fit = "from kit.levels import SCALE; self.slope = SCALE * float(Path(__file__).with_name('x.txt').read_text())"
        write_method("own", fit=fit, ratio="np.exp(self.slope * x[:, 0] / 2)")
        write("methods/x.txt", "1.25")
        dre_bench.run(write("suite.py", SUITE).absolute(), out="a")
        dre_bench.export("a", out="../ours.zip")
    contents = members("ours.zip")
    code = {"code/methods/own.py", "code/suite.py", "code/outside/1/kit/__init__.py", "code/outside/1/kit/levels.py"}
    assert contents.keys() == {"run.json", "scores.json", *code}
    assert not any(tmp_path.name.encode() in content for content in contents.values())
    shutil.rmtree("shared_code"), sys.modules.pop("kit"), sys.modules.pop("kit.levels")
    with pytest.raises(InputError, match=r"read methods/x\.txt, which it does not hold"):
        dre_bench.verify("ours.zip", trust=True)
    write("methods/x.txt", "1.25")
    verdicts = dre_bench.verify("ours.zip", trust=True, verbose=True)
    assert verdicts["distance"].tolist() == pytest.approx([0] * 4, abs=1e-9)
    assert verdicts["agrees"].all()
    text = " ".join(capsys.readouterr().out.split())
    assert all(words in text for words in ("smallest inflation", "fitted to the public seed"))


@pytest.mark.parametrize("forgery", ["halved errors", "other code"])
def test_a_forged_file_fails(forgery, exported):
    other = Path("methods/own.py").read_text().replace(TILT, "np.exp(-x[:, 0])")
    changes = with_errors_times(0.5) if forgery == "halved errors" else {"code/methods/own.py": other}
    assert app(["verify", rewrite("forged.zip", changes), "--trust"], standalone_mode=False) == 1


def test_code_that_is_missing_changed_or_broken_is_bad_input(exported):
    dre_bench.export("a", out="bare.zip", no_code=True)
    with pytest.raises(InputError, match=r"lacks the code of own: methods/own\.py"):
        dre_bench.verify("bare.zip", trust=True)
    with pytest.raises(InputError, match=r"(?s)could not be fitted here.*absent_library"):
        dre_bench.verify(rewrite("x.zip", {"code/methods/own.py": "import absent_library"}), trust=True)
    write_method("own")
    with pytest.raises(InputError, match="has changed since the run"):
        dre_bench.export("a", out="ours.zip")


def test_failed_trials_travel_with_their_causes_and_without_paths(small_core, tmp_path):
    write_method("own", fit="numerator.shape[1] > 1 or open(Path.cwd().parent / 'secret' / 'absent.csv')")
    dre_bench.run("core", methods="own", out="a")
    dre_bench.export("a", out="ours.zip")
    assert dre_bench.leaderboard("ours.zip").loc["own", ["failed", "not_run"]].tolist() == [5, 0]
    assert b"'.../absent.csv'" in members("ours.zip")["scores.json"]


@pytest.mark.parametrize("view", [dre_bench.leaderboard, lambda path: dre_bench.verify(path, trust=True)])
def test_a_damaged_oversized_or_foreign_file_gets_one_clear_error(view, exported, monkeypatch):
    whole = Path("ours.zip").read_bytes()
    run = json.loads(members("ours.zip")["run.json"])
    cases = {
        "is damaged": [
            write("text.zip", "not an archive"),
            rewrite("json.zip", {"scores.json": "{"}),
            rewrite("types.zip", {"run.json": json.dumps(run | {"rows": [{"label": 1}]})}),
            rewrite("nan.zip", with_errors_times(float("nan"))),
            rewrite("twice.zip", {"run.json": json.dumps(run | {"rows": run["rows"] * 2})}),
            rewrite("trials.zip", {"run.json": json.dumps(run | {"trials": 10**9})}),
        ],
        "not a file that `export` wrote": [rewrite("foreign.zip", {"run.json": None})],
        "newer dre_bench": [rewrite("newer.zip", {"run.json": json.dumps(run | {"format": 99})})],
        "points outside": [rewrite(f"{n}.zip", {x: ""}) for n, x in enumerate(["code/../x.py", "/x.py", "code/C:\\x"])],
        "too large": [rewrite("large.zip", {"code/zeros.py": bytes(200_000)})],
        "Cannot read": ["absent.zip"],
    }
    for name, content in {"cut.zip": whole[:-40], "flipped.zip": whole[:99] + bytes(9) + whole[108:]}.items():
        Path(name).write_bytes(content)
        cases["is damaged"].append(name)
    monkeypatch.setattr(archive, "MOST_BYTES", 100_000)
    for message, paths in cases.items():
        for path in paths:
            with pytest.raises(InputError, match=message):
                view(path)


def test_the_exported_file_of_format_3_opens_with_its_numbers():
    expected = pd.read_csv(STORED / "format3/run/trials.csv").query("metric == 'mse'").groupby("method")["value"].mean()
    cells = dre_bench.table(STORED / "format3/rows.zip", rows="level,ulsif", digits=9)
    assert [float(text.split()[0]) for text in cells.iloc[:, 1]] == pytest.approx(expected[["level", "ulsif"]].tolist())


def test_a_recipe_makes_its_value_again_and_data_has_none(pair):
    per_dataset = dre_bench.PerDataset("dim", {2: (1, 2)}, otherwise=Path("a/b"))
    spec = use("ensemble", of=use("gan", hidden=per_dataset), members=[1, None])
    assert made(json.loads(json.dumps(recipe_of(spec)))) == spec
    assert made(recipe_of(MSE)).score.args == MSE.score.args
    assert [recipe_of(use("x", value=value)) for value in (pair.numerator, lambda: 1, list(range(2000)))] == [None] * 3
