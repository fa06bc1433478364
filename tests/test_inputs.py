"""The inputs that break tabular predictors, each with its right result."""

import socket

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tabptm import TabPTMClassifier, TabPTMRegressor

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("kind", [TabPTMClassifier, TabPTMRegressor])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """A small mixed table, and a label that depends on `size` and `colour`."""
    X = pd.DataFrame(
        {
            "size": rng.integers(-40, 40, 160) / 8,
            "count": rng.integers(0, 9, 160),
            "flag": rng.random(160) < 0.5,
            "colour": rng.choice(["red", "green", "blue"], 160),
        }
    )
    return X, (X["size"] + 3 * (X.colour == "red") > 1).to_numpy(int)


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def fit_outputs(kind, X, y, n=120):
    return outputs(kind().fit(X[:n], y[:n]), X[n:])


@both
def test_every_gap_is_missing_even_if_first_seen_at_predict(kind, table):
    X, y = table
    X = X.assign(day=pd.date_range("2024-01-01", periods=len(X)))
    model = kind().fit(X, y)
    gaps = [None, np.nan, pd.NA, pd.NaT, "", "?"]
    results = [outputs(model, pd.DataFrame([[gap] * 5], columns=X.columns)) for gap in gaps]
    assert np.isfinite(results).all()
    assert all((result == results[0]).all() for result in results)


@both
def test_dtypes_side_by_side(kind, table):
    X, y = table
    plain = X.astype({"count": float, "flag": float})
    plain.iloc[::7, 1:] = np.nan
    expected = fit_outputs(kind, plain, y)
    for dtypes in [
        ["float16", "Int8", "boolean", "category"],
        ["Float32", "UInt64", "boolean", "string"],
        ["double[pyarrow]", "int64[pyarrow]", "bool[pyarrow]", pd.ArrowDtype(pa.string())],
        [pd.SparseDtype(float), object, object, object],
    ]:
        other = plain.astype({"flag": "boolean"}).astype(dict(zip(X, dtypes, strict=True)))
        assert_array_equal(fit_outputs(kind, other, y), expected)


@both
def test_containers(kind, table):
    X, y = table
    expected = fit_outputs(kind, X, y)
    for same in [X.to_numpy(), X.to_numpy().tolist(), X.to_dict("records"), X.to_records(False)]:
        assert_array_equal(fit_outputs(kind, same, y.tolist()), expected)
    assert_array_equal(fit_outputs(kind, pl.from_pandas(X), pl.Series(y)), expected)
    assert_array_equal(fit_outputs(kind, pa.table(X), pa.array(y)), expected)
    numbers = X.iloc[:, :3].to_numpy(float)
    expected = fit_outputs(kind, numbers, y)
    for same in [
        sparse.csr_matrix(numbers),
        sparse.csc_array(numbers),
        numbers.astype(">f8", order="F"),
    ]:
        assert_array_equal(fit_outputs(kind, same, y), expected)


@both
def test_empty_and_constant_columns_are_ignored(kind, table):
    X, y = table
    model = kind().fit(X.assign(empty=np.nan, one=1, word="a")[:120], y[:120])
    new = X.assign(empty="text", one=pd.Timestamp("2024"), word=1e300)[120:]
    assert_array_equal(outputs(model, new), fit_outputs(kind, X, y))
    assert model.feature_importances_[4:].tolist() == [0, 0, 0]


def test_nothing_to_learn(table):
    X, y = table
    constant, labels = np.ones((40, 2)), np.repeat([0, 1], [30, 10])
    prior = TabPTMClassifier().fit(constant, labels).predict_proba([[1, 1], [5, 0]])
    assert_allclose(prior, [[0.75, 0.25]] * 2)
    assert_allclose(TabPTMRegressor().fit(constant, labels).predict([[5, 0]]), 0.25)
    one_class = TabPTMClassifier().fit(X, ["only"] * len(X))
    assert one_class.predict(X[:1]) == "only" and one_class.predict_proba(X[:1]).tolist() == [[1]]
    flat = TabPTMRegressor().fit(X, np.full(len(X), 7.5))
    assert_allclose(flat.predict(X), 7.5)
    assert_allclose(flat.predict_interval(X), 7.5)


@both
def test_extreme_values(kind, table):
    X, y = table
    X.loc[[0, 1, 2, 3, 150, 151, 152], "size"] = [
        np.inf,
        -np.inf,
        1e300,
        -1e308,
        np.inf,
        1e300,
        5e-324,
    ]
    model = kind().fit(X[:120], y[:120])
    assert np.isfinite(outputs(model, X)).all()
    assert (model.predict(X[120:]).round() == y[120:]).mean() > 0.8


def test_resolution_on_a_large_offset(rng):
    x = rng.normal(size=(200, 1))
    model = TabPTMClassifier().fit(1e9 + x[:150] / 100, x[:150, 0] > 0)
    assert model.score(1e9 + x[150:] / 100, x[150:, 0] > 0) > 0.9
    for offset, scale in [(1e9, 0.01), (0, 1e300), (0, 1e-300)]:
        model = TabPTMRegressor().fit(x[:150], offset + scale * x[:150, 0])
        assert np.median(np.abs((model.predict(x[150:]) - offset) / scale - x[150:, 0])) < 0.1


@both
def test_an_id_does_no_harm(kind, table):
    X, y = table
    with_ids = X.assign(code=[f"C{i}" for i in range(len(X))], customer_id=range(len(X)))
    assert_array_equal(fit_outputs(kind, with_ids, y), fit_outputs(kind, X, y))


def test_unseen_and_ten_thousand_levels(rng):
    X = pd.DataFrame({"level": [f"L{i % 10_000}" for i in range(12_000)], "x": rng.random(12_000)})
    model = TabPTMClassifier().fit(X, X.x > 0.5)
    assert model.schema_.n_levels.tolist() == [10_000, 0]
    assert model.predict(pd.DataFrame({"level": ["L5", "new"], "x": [0.1, 0.9]})).tolist() == [0, 1]


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_are_features(zone, rng):
    days = pd.Timestamp("2022-01-01 12:00", tz=zone) + pd.to_timedelta(
        rng.integers(0, 900, 400), "D"
    )
    X = pd.DataFrame({"day": days})
    for y in (days.day_of_week >= 5, days.year == 2023, days.month.isin([12, 1, 2])):
        assert TabPTMClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


def test_free_text_is_a_feature(rng):
    y = rng.integers(0, 2, 400)
    moods = [["awful", "broken", "late"], ["great", "lovely", "quick"]]
    filler = [f"word{i}" for i in range(200)]
    notes = [" ".join([*rng.choice(filler, 6), rng.choice(moods[label])]) for label in y]
    X = pd.DataFrame({"note": notes})
    assert TabPTMClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


@both
def test_wrong_columns_are_named(kind, table):
    X, y = table
    model = kind().fit(X, y)
    for new, message in [
        (X[["count", "size", "flag", "colour"]], "same order.*\n.*'count', 'size'"),
        (X.assign(extra=1), "unseen at fit time:\n- extra"),
        (X.drop(columns="flag"), "now missing:\n- flag"),
        (X[:0], "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(new)


@both
def test_bad_training_input_is_named_and_loses_nothing(kind, table):
    X, y = table
    model = kind().fit(X, y)
    before = outputs(model, X)
    for arguments, message in [
        ((X, [*y[:-1], None]), "missing.*position 159"),
        ((X, pd.Series([pd.NA, *y[1:]], dtype="Int64")), "missing.*position 0"),
        ((X, [*map(str, y[:-1]), np.nan]), "missing"),
        ((X, [*map(str, y[:-1]), " "]), "missing"),
        ((X, y[1:]), "160 rows, but y has 159"),
        ((X[:0], y[:0]), "no rows"),
        (([[1, 2], [3]], [0, 1]), "equal lengths"),
        ((X, y, -np.ones(len(y))), "negative"),
        ((X, y, np.zeros(len(y))), "weight is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    assert_array_equal(outputs(model, X), before)


def test_the_wrong_estimator_points_to_the_right_one(table):
    X, _ = table
    with pytest.raises(ValueError, match="TabPTMRegressor"):
        TabPTMClassifier().fit(X, X["size"])
    with pytest.raises(ValueError, match="TabPTMClassifier"):
        TabPTMRegressor().fit(X, X.colour)
    with pytest.raises(ValueError, match="3,000 classes; the limit"):
        TabPTMClassifier().fit(np.zeros((3000, 1)), np.arange(3000))


@pytest.mark.parametrize("labels", [["007", "=1+1"], [False, True], [-5, 1000], [1.0, 4.0]])
def test_labels_come_back_as_given(labels, table):
    X, codes = table
    y = np.array(labels)[codes]
    assert TabPTMClassifier().fit(X, y).predict(X).dtype == y.dtype
    for given in (y, y.tolist(), pd.Series(y, dtype="category"), pd.Series(y).convert_dtypes()):
        model = TabPTMClassifier().fit(X, given)
        assert model.classes_.tolist() == labels and (model.predict(X) == y).mean() > 0.9


@both
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_very_few_rows(kind, n_rows, table):
    X, _ = table
    model = kind().fit(X[:n_rows], np.arange(n_rows))
    assert np.isfinite(outputs(model, X)).all()
    assert np.isfinite(model.explain(X[:2]).contributions).all(axis=None)


def test_a_class_with_one_row(table):
    X, y = table
    y[0] = 2
    model = TabPTMClassifier().fit(X[:120], y[:120])
    assert model.predict_proba(X).shape == (160, 3) and model.score(X[120:], y[120:]) > 0.85


def test_two_hundred_classes(rng):
    y = np.tile(np.arange(200), 5)
    X = rng.normal(size=(200, 8))[y] + 0.05 * rng.normal(size=(1000, 8))
    assert TabPTMClassifier().fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9


def test_five_thousand_columns(rng):
    y = np.arange(120) % 2
    X = rng.normal(size=(120, 5000))
    X[:, :50] += 2 * y[:, None]
    assert TabPTMClassifier().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9


@both
def test_a_row_alone_or_in_a_batch(kind, table):
    X, y = table
    model = kind().fit(X[:120], y[:120])
    alone = np.concatenate([outputs(model, X[i : i + 1]) for i in range(110, 160)])
    assert_allclose(alone, outputs(model, X[110:]), atol=1e-4)


@pytest.mark.parametrize("variant", ["full", "paper", "paper-transformer"])
def test_ties_favour_no_class(variant):
    X, y = np.tile([[0.0], [1.0]], (60, 1)), np.repeat([0, 1, 2], 40)
    model = TabPTMClassifier(variant=variant).fit(X, y)
    assert_allclose(model.predict_proba([[0], [0.5], [1]]), 1 / 3, atol=0.02)


@pytest.mark.parametrize("shape", ["zero-inflated", "heavy-tailed"])
def test_awkward_targets(shape, rng):
    X = rng.normal(size=(1000, 3))
    y = np.exp(X[:, 0] + rng.normal(size=1000))
    if shape == "zero-inflated":
        y *= rng.random(1000) < 0.2
    model = TabPTMRegressor().fit(X[:600], y[:600])
    mean = model.predict(X[600:])
    assert 0.6 < mean.mean() / y[:600].mean() < 1.5
    assert mean[X[600:, 0] > 0.5].mean() > 2 * mean[X[600:, 0] < -0.5].mean()
    assert (np.diff(model.predict_quantiles(X[600:], np.linspace(0.001, 0.999, 50))) >= 0).all()


@both
def test_no_network(kind, table, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    monkeypatch.delattr(socket, "getaddrinfo")
    assert np.isfinite(fit_outputs(kind, *table)).all()


@both
def test_the_model_keeps_its_own_copy_of_the_rows(kind, rng):
    X, y = rng.normal(size=(50, 2)), np.arange(50) % 2
    new, expected = X[:1].copy(), kind().fit(X.copy(), y.copy()).explain(X[:1]).neighbors
    model = kind().fit(X, y)
    X[:], y[:] = 0, 0
    pd.testing.assert_frame_equal(model.explain(new).neighbors, expected)
