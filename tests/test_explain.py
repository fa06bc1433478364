"""Explanations are faithful, on tables whose causes are known."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from tabptm import TabPTMClassifier, TabPTMRegressor


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 4)), columns=["a", "b", "noise", "hum"])
    frame["switch"] = rng.choice(["use a", "use b"], 600)
    frame["code"] = [f"K{i}" for i in range(600)]
    return frame.set_axis([f"r{i}" for i in range(600)])


@pytest.fixture(scope="module")
def additive(X):
    return TabPTMRegressor().fit(X[:500], (3 * X.a - X.b)[:500])


def test_contributions_recover_a_known_sum(X, additive):
    why = additive.explain(X[500:520])
    assert_allclose(why.contributions.a, 3 * (X.a[500:520] - X.a.mean()), atol=0.6)
    assert_allclose(why.contributions.b, X.b.mean() - X.b[500:520], atol=0.6)
    assert why.contributions[["noise", "hum", "switch", "code"]].abs().max(axis=None) < 0.15
    total = why.summary.baseline + why.contributions.sum(axis=1)
    assert_allclose(total, additive.predict(X[500:520]), atol=1e-3)


def test_importances_find_the_causes(additive):
    a, b, *others = additive.feature_importances_
    assert a > b > max(others) and others[-1] == 0
    assert additive.feature_importances_.sum() == pytest.approx(1)


def test_the_cause_differs_from_row_to_row(X):
    y = np.where(np.where(X.switch == "use a", X.a, X.b) > 0, "up", "down")
    model = TabPTMClassifier().fit(X, y)
    new = X[:2].assign(a=1.2, b=1.2, switch=["use a", "use b"])
    why = model.explain(new)
    assert why.contributions.idxmax(axis=1).tolist() == ["a", "b"]
    assert why.summary.prediction.tolist() == model.predict(new).tolist() == ["up", "up"]
    assert_allclose(why.summary.probability, model.predict_proba(new)[:, 1])


def test_a_row_is_explained_alike_alone_or_in_a_batch(X, additive):
    alone, batch = additive.explain(X[505:506]), additive.explain(X[500:510])
    assert_allclose(alone.contributions, batch.contributions[5:6], atol=1e-4)


def test_neighbours_are_the_users_own_rows(X, additive):
    distances, positions = additive.kneighbors(X[500:502], n_neighbors=3)
    near = additive.explain(X[500:502], n_neighbors=3).neighbors
    listed = near.droplevel(["row", "distance", "target"]).rename_axis(None)
    pd.testing.assert_frame_equal(listed, X.iloc[positions.ravel()])
    assert_allclose(near.index.get_level_values("distance"), distances.ravel())
    assert_allclose(near.index.get_level_values("target"), 3 * listed.a - listed.b)


def test_kneighbors(X, additive):
    distances, positions = additive.kneighbors(X[:500], n_neighbors=4)
    assert_array_equal(positions[:, 0], np.arange(500))
    assert (np.diff(distances) >= 0).all()
    assert_array_equal(additive.kneighbors(n_neighbors=3, return_distance=False), positions[:, 1:])
    with pytest.raises(ValueError, match="n_neighbors"):
        additive.kneighbors(X, n_neighbors=501)


def test_unusual_rows_are_flagged(X, additive):
    assert 0.3 < additive.explain(X[500:540]).summary.unusualness.mean() < 0.7
    odd = additive.explain(X[:1].assign(a=50, switch="neither")).summary.iloc[0]
    assert odd.unusualness > 0.99 and odd.out_of_range == ["a", "switch"]


def test_a_wide_table_still_adds_up():
    X = np.random.default_rng(0).normal(size=(150, 80))
    model = TabPTMRegressor().fit(X, X[:, 70])
    row = np.eye(80)[[70]] * 2
    why = model.explain(row)
    assert why.contributions.idxmax(axis=1).item() == 70
    assert_allclose(why.summary.baseline + why.contributions.sum(axis=1), model.predict(row), 1e-3)


def test_refitting_renews_the_explanation(X):
    model = TabPTMRegressor()
    for cause in ("a", "b"):
        why = model.fit(X[:200], X[cause][:200]).explain(X[:1].assign(a=2, b=2))
        assert why.contributions.idxmax(axis=1).item() == cause


def test_users_text_stays_text():
    tag, maths = "<script>x</script>", r"$\nope{$"
    X = pd.DataFrame({tag: [tag, maths] * 10}, index=[f"<b>{i}" for i in range(20)])
    why = TabPTMClassifier().fit(X, [tag, maths] * 10).explain(X[:7])
    page = why._repr_html_()
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert tag in repr(why) and "2 more" in repr(why)
    ax = why.plot(1, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text() == f"{tag} = {maths}"
