"""A model to keep: in a file, in another process, in a later release and in scikit-learn."""

import json
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import dre_bench
from dre_bench import InputError
from dre_bench.methods.entropy import Entropy
from dre_bench.methods.shared.trees import Trees
from dre_bench.reading.loading import Spelling
from dre_bench.weighting.encoding.columns import Categorical
from dre_bench.weighting.saved_model import load_model
from tests import tables
from tests.helpers import METHODS, ROOT, quick, write_method

pytestmark = pytest.mark.usefixtures("folder")
STORED = ROOT / "tests/stored/model1"


def test_a_saved_model_weights_new_rows_as_the_fitted_one_does():
    target, source = tables.survey(np.random.default_rng(0), 200)
    source = source.assign(id=range(200), w=2.0)
    result = dre_bench.weights(target, source, method="entropy", denominator_weight="w", save="model")
    source.iloc[::-1, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    applied = dre_bench.apply("model", "new.csv", out="w.csv")
    written = pd.read_csv("w.csv")
    assert (list(written), applied.warnings) == (["row", "id", "ratio", "weight"], [])
    np.testing.assert_allclose(written["weight"][::-1], result.table["weight"])
    assert "1 of 1 rows hold a value that is unseen" in str(dre_bench.apply("model", source[:1].assign(sex="x")))
    with pytest.raises(InputError, match="has no column 'sex'"):
        dre_bench.apply("model", source.drop(columns="sex"))


def test_a_drop_in_loads_in_another_process_without_its_file(pair, cli):
    plug_in = write_method("exact")
    dre_bench.weights(*pair, method="exact", save="model")
    plug_in.unlink()
    np.save("new.npy", pair.denominator)
    cli("apply", "model", "--denominator", "new.npy", "--out", "w.csv")
    np.testing.assert_allclose(pd.read_csv("w.csv")["weight"], np.exp(pair.denominator[:, 0] - 0.5))


@pytest.mark.parametrize("name", ["auto", "calibrated"])
def test_a_model_saved_by_an_earlier_release_gives_the_same_ratios(name):
    """These files were written by that release: add to them, never regenerate."""
    expected = pd.read_csv(STORED / "rows.csv")[name]
    np.testing.assert_allclose(dre_bench.apply(STORED / f"{name}.model", STORED / "rows.csv").table["weight"], expected)


def test_an_earlier_model_keeps_its_reading_of_far_values_codes_gaps_and_dates():
    expected = pd.read_csv(STORED / "reading.csv")["weight"]
    np.testing.assert_allclose(
        dre_bench.apply(STORED / "reading.model", STORED / "reading.csv").table["weight"], expected
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n", "not a model"),
        (b"dre_bench model, format 99\n", "later release"),
        (b"dre_bench model, format 1\n\x80", "Cannot read"),
    ],
)
def test_another_file_is_refused(content, message, pair):
    Path("model").write_bytes(content)
    with pytest.raises(InputError, match=message):
        dre_bench.apply("model", pair.denominator)


def test_a_plug_in_that_exits_is_an_error_and_changes_no_output(pair):
    leave = "__import__('sys').exit(0)"
    write_method("in_fit", fit=leave)
    write_method("in_ratio", ratio=f"{leave} if Path('now').exists() else np.ones(len(x))")
    dre_bench.weights(*pair, method="in_ratio", save="model")
    Path("now").touch()
    Path("w.csv").write_text("old")
    calls = [lambda: dre_bench.apply("model", pair.denominator, out="w.csv")]
    for name in ("in_fit", "in_ratio"):
        calls += [lambda name=name: dre_bench.weights(*pair, method=name, out="w.csv")]
        calls += [lambda name=name: dre_bench.drift(*pair, method=name)]
    for call in calls:
        with pytest.raises(InputError, match="SystemExit"):
            call()
    assert [path.read_text() for path in Path().glob("w*")] == ["old"]


def test_the_estimator_passes_scikit_learns_checks():
    with warnings.catch_warnings(action="ignore"):
        check_estimator(dre_bench.DensityRatio("gaussian"))


def test_the_estimator_takes_raw_rows_in_a_pipeline():
    target, source = tables.survey(np.random.default_rng(0), 200)
    rows, y = pd.concat([target, source]), np.repeat([True, False], 200)
    pipeline = make_pipeline(FunctionTransformer(), dre_bench.DensityRatio("entropy"))
    weights = np.where(y & (rows["sex"] == "m"), 3.0, 1.0)
    ratios = pipeline.fit(rows, y, densityratio__sample_weight=weights).predict(source)
    expected = np.average(target["sex"] == "m", weights=weights[y])
    assert np.average(source["sex"] == "m", weights=ratios) == pytest.approx(expected)
    assert pipeline.score(rows, y) > -np.log(2)


def test_the_estimator_fits_where_unique_gives_an_inverse_of_two_dimensions(pair, monkeypatch):
    """NumPy 2.0.0 does, along an axis."""
    unique = np.unique

    def unique_of_2_0_0(values, **options):
        found = unique(values, **options)
        return (found[0], found[1][:, None]) if options == {"axis": 0, "return_inverse": True} else found

    rows, y = np.concatenate([*pair, pair.denominator[:50]]), np.arange(450) < 200
    expected = dre_bench.DensityRatio("gaussian").fit(rows, y).predict(rows)
    monkeypatch.setattr(np, "unique", unique_of_2_0_0)
    np.testing.assert_array_equal(dre_bench.DensityRatio("gaussian").fit(rows, y).predict(rows), expected)


def test_the_numerators_label_is_named_or_warned_of(pair):
    rows, y = np.concatenate(pair), np.repeat(["new", "old"], 200)
    with pytest.warns(UserWarning, match="'old' are taken as the numerator"):
        guessed = dre_bench.DensityRatio("gaussian").fit(rows, y)
    with warnings.catch_warnings(action="error"):
        named = dre_bench.DensityRatio("gaussian", numerator_label="new").fit(rows, y)
    assert guessed.predict([[2, 0]]) < 1 < named.predict([[2, 0]])
    assert named.score(rows, y) > -np.log(2)
    with pytest.raises(InputError, match="numerator_label is 'New'"):
        named.set_params(numerator_label="New").fit(rows, y)


@pytest.mark.parametrize("method", ["entropy", dre_bench.use("entropy", degree=1), Entropy()])
def test_a_grid_search_takes_stacked_and_sparse_rows_and_the_methods_parameters(method, pair):
    rows, y = csr_array(np.concatenate(pair)), np.repeat([1, 0], 200)
    search = GridSearchCV(dre_bench.DensityRatio(method), {"method__ridge": [1e3, 0.1]}, cv=3).fit(rows, y)
    assert search.best_params_ == {"method__ridge": 0.1}
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(-np.log(2), abs=1e-3)


@pytest.mark.parametrize("options", [{"method": "entropy"}, {"method": "constant", "calibrate": True}])
def test_a_long_tailed_new_row_is_bounded_near_the_fits_range(options):
    rng = np.random.default_rng(0)
    target, source = tables.pair_of(rng, *({"x": rng.lognormal(mean, 0.5, 400)} for mean in (0.3, 0)))
    result = dre_bench.weights(target, source, **options)
    source.loc[3, "x"] = 30
    applied = dre_bench.apply(result.model, source)
    assert applied.table["weight"].max() == pytest.approx(1.5 * result.table["weight"].max())
    assert all(text in str(applied) for text in ("1 ratios were lowered", "Effective sample size", "mean difference"))


@pytest.mark.parametrize("name", ["sex", "joined", "noise"])
def test_a_column_that_arrives_empty_is_warned_of(name):
    target, source = tables.survey(np.random.default_rng(0), 100)
    dre_bench.weights(target, source, method="entropy", save="model")
    source.assign(**{name: None}).to_csv("new.csv", index=False)
    assert f"Column '{name}' is empty in 100 of 100 rows" in str(dre_bench.apply("model", "new.csv"))


WITHOUT_SCIKIT_LEARN = """
import sys
sys.modules["sklearn"] = None
import dre_bench
for name in sys.argv[1:]:
    dre_bench.apply(name, "rows.csv", out=name + ".csv")
"""


def test_new_models_are_applied_where_scikit_learn_cannot_be_imported(monkeypatch):
    monkeypatch.setattr("dre_bench.methods.auto.blend", lambda held_out, *_, **__: dict.fromkeys(held_out, 0.1))
    target, source = tables.survey(np.random.default_rng(0), 200)
    source.to_csv("rows.csv", index=False)
    names = ["boosting", "logistic", "auto", "mixture_ratio"]
    results = [dre_bench.weights(target, source, method=quick(name), folds=2, save=name) for name in names]
    assert {"boosting", "logistic", "gan"} <= results[2].details[0].keys()
    subprocess.run([sys.executable, "-c", WITHOUT_SCIKIT_LEARN, *names], check=True)
    for name, result in zip(names, results, strict=True):
        np.testing.assert_allclose(pd.read_csv(f"{name}.csv")["weight"], result.model.ratio(source))


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"auto"}))
def test_no_fitted_built_in_holds_another_librarys_objects(name, pair):
    model = dre_bench.make_method(quick(name)).fit(*pair, split=1 if name == "contrastive" else None)
    model.ratio(pair.numerator[:1])
    assert not re.search(rb"sklearn\.|zuko\.|torch\.(_|storage)|scipy\.", pickle.dumps(model))


def test_trees_as_arrays_give_scikit_learns_logits(pair):
    rows = np.concatenate(pair).round(1)
    classifier = HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=3).fit(rows, np.repeat([1, 0], 200))
    query = np.concatenate([rows, rows + 0.05, 1e9 * rows])
    np.testing.assert_allclose(Trees.of(classifier, 0.5)(query), classifier.decision_function(query) - 0.5, atol=1e-12)


@given(seed=st.integers(0, 1000), values=st.sampled_from([1, 3, 99, 100, 150]), rows=st.sampled_from([20, 2000]))
def test_a_table_of_labels_encodes_as_scikit_learn_does(seed, values, rows):
    labels = np.array([f"v{code:03}" for code in np.random.default_rng(seed).integers(values, size=rows)])
    table, query = (Spelling().load(pd.DataFrame({"c": x}), "rows") for x in (labels, [*labels, "unseen"]))
    column = Categorical.learn("c", [table, table.keep(np.zeros(rows, bool))], False)
    peer = OneHotEncoder(min_frequency=5, max_categories=100, handle_unknown="infrequent_if_exist").fit(labels[:, None])
    np.testing.assert_array_equal(column.encode(column.read(query)), peer.transform(query.frame.to_numpy()).toarray())


def test_any_flipped_bit_is_refused(pair):
    dre_bench.weights(*pair, method="gaussian", folds=2, save="model")
    content = Path("model").read_bytes()
    assert json.loads(content.split(b"\n")[2])["versions"]["numpy"] == np.__version__
    for bit in [*range(8 * 26), *range(8 * 26, 8 * len(content), 97)]:
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        Path("flipped").write_bytes(flipped)
        with pytest.raises(InputError, match=r"damaged|not a model|later release"):
            load_model(Path("flipped"))


def test_a_saved_model_reads_a_table_as_its_own_were_read():
    rng = np.random.default_rng(0)
    for name, shift in (("target.csv", 2), ("source.csv", 0)):
        days = pd.to_datetime({"year": 2024, "month": rng.integers(1, 10, 99) + shift, "day": rng.integers(1, 13, 99)})
        sizes = [f"{size:.3f}".replace(".", ",") for size in rng.uniform(1, 6, 99) + shift / 2]
        frame = pd.DataFrame(
            {"Größe": sizes, "day": days.dt.strftime("%d/%m/%Y"), "town": rng.choice(["Łódź", "x"], 99)}
        )
        frame.to_csv(name, index=False, sep="!", encoding="cp1250")
    spelling = {"decimal": ",", "encoding": "cp1250", "day_first": True, "separator": "!"}
    result = dre_bench.weights("target.csv", "source.csv", method="entropy", save="model", **spelling)
    for weights in (dre_bench.apply("model", "source.csv").table["weight"], result.model.ratio("source.csv")):
        np.testing.assert_allclose(weights, result.table["weight"])
