import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.svm import SVC

from tabptm.bench.leaderboard import format_summary
from tabptm.bench.scoring import make_splits, read_results, shifted_splits
from tabptm.benchmarks import run_benchmark
from tabptm.corpus import add_table, list_tables, read_table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = X.assign(shade=np.where(y == 0, "pale", None))
    X.iloc[3, 0] = np.nan
    add_table(folder, "007", X, y.mask(y.index == 0, 9), task="classification")
    add_table(folder, "NA", *load_diabetes(return_X_y=True, as_frame=True), task="regression")
    return folder


@pytest.mark.parametrize(
    ("n", "protocol", "repeats", "n_train", "n_test"),
    [
        (300, "capped", 3, 200, 100),
        (9000, "capped", 1, 2000, 2000),
        (9000, "full", 1, 6000, 2000),
        (300, "paper", 10, 240, 60),
        (9000, "paper", 1, 7200, 1800),
    ],
)
def test_splits_keep_test_rows_apart(n, protocol, repeats, n_train, n_test):
    splits = make_splits(np.arange(n) % 2, True, protocol)
    assert len(splits) == repeats
    for train, test in splits:
        assert (len(train), len(test), len({*train, *test})) == (n_train, n_test, n_train + n_test)


@pytest.mark.parametrize(("split", "column"), [("groups", "shop"), ("time", "day"), ("", "")])
def test_shifted_splits_follow_the_manifest(tmp_path, split, column):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(30, size=300), "day": rng.integers(50, size=300)})
    add_table(tmp_path, "t", X, X.shop + rng.normal(size=300) > 15, task="classification")
    manifest = pd.read_csv(tmp_path / "manifest.csv").assign(split=split, split_column=column)
    manifest.to_csv(tmp_path / "manifest.csv", index=False)
    [info] = list_tables(tmp_path)
    splits = shifted_splits(info, *read_table(info), "shifted")
    assert len(splits) == (1 if split == "time" else 3)
    for train, test in splits:
        assert (X.day[train].max() < X.day[test].min()) == (split == "time")
        assert set(X.shop[train]).isdisjoint(X.shop[test]) == (split == "groups")
    results = run_benchmark(tmp_path, tmp_path / "results.csv", ["linear"], protocol="shifted")
    assert len(results) == len(splits) and results["error"].between(0, 0.3).all()


def test_a_run_resumes_and_redo_replaces_one_model(folder, tmp_path):
    output = tmp_path / "results.csv"
    first = run_benchmark(folder, output, {"a": "linear", "b": "linear"}, only=["NA"])
    resumed = run_benchmark(folder, output, {"a": "knn", "b": "knn"})
    assert resumed[: len(first)].equals(first) and set(resumed["table"]) == {"007", "NA"}
    redone = run_benchmark(folder, output, {"b": DummyRegressor()}, redo=True)
    errors = redone.query("table == 'NA'").groupby("model")["error"].mean()
    assert len(redone) == len(resumed) and errors["a"] < 0.8 and errors["b"] >= 1


def test_an_import_path_copes_with_text_and_gaps_in_parallel(folder, tmp_path):
    models = ["sklearn.ensemble:ExtraTreesClassifier", "sklearn.linear_model:Ridge"]
    alone = run_benchmark(folder, tmp_path / "alone.csv", models)
    spread = run_benchmark(folder, tmp_path / "spread.csv", models, n_jobs=2)
    errors = [r.set_index(["table", "seed"])["error"].sort_index() for r in (alone, spread)]
    pd.testing.assert_series_equal(*errors)
    assert alone.query("table == '007'")["accuracy"].min() > 85
    assert alone["versions"].str.contains("sklearn 1").all()


def test_every_variant_runs_and_intervals_are_scored(folder, tmp_path):
    results = run_benchmark(folder, tmp_path / "results.csv")
    assert results.groupby("table")["model"].nunique().to_dict() == {"007": 3, "NA": 2}
    assert 80 < results.query("model == 'tabptm'")["coverage"].mean() < 97
    assert "tabptm-paper-transformer" in format_summary(results)


def test_a_failing_model_is_named_and_earlier_results_stay(folder, tmp_path):
    with pytest.raises(ValueError, match="bare failed on the table 007"):
        run_benchmark(folder, tmp_path / "results.csv", {"linear": "linear", "bare": SVC()})
    assert len(read_results(tmp_path / "results.csv")) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["catbost"]}, "catboost"),
        ({"only": ["other"]}, "no table 'other'"),
        ({"protocol": "last-0"}, "protocol must be"),
        ({"protocol": "last-500"}, "leaves none"),
    ],
)
def test_bad_options_are_explained(folder, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        run_benchmark(folder, tmp_path / "results.csv", **{"models": ["linear"], **options})


def test_another_file_is_never_overwritten(folder):
    before = (folder / "manifest.csv").read_bytes()
    with pytest.raises(ValueError, match="not a results file"):
        run_benchmark(folder, folder / "manifest.csv", ["linear"])
    assert (folder / "manifest.csv").read_bytes() == before
