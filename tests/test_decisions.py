"""Importances, explained classes, prediction sets, and estimators as views."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tabptm
from tabptm import TabPTMClassifier, TabPTMRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def covered(model, X, y, coverage=0.9):
    return model.predict_set(X, coverage)[np.arange(len(y)), np.searchsorted(model.classes_, y)]


def test_random_words_have_no_importance(rng):
    X = pd.DataFrame(rng.normal(size=(500, 2)), columns=["strong", "weak"])
    X["words"] = [" ".join(f"w{i}" for i in rng.integers(60, size=5)) for _ in range(500)]
    y = X.strong + 0.5 * X.weak + 0.5 * rng.normal(size=500)
    importances = TabPTMRegressor().fit(X, y).feature_importances_
    np.testing.assert_allclose(importances, [0.8, 0.2, 0], atol=0.06)


def test_a_leak_ranks_first(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 8))).add_prefix("x")
    y = X.x0 + X.x1 + X.x2 + 2 * rng.normal(size=1500) > 1.5
    X["refunded"] = y & (rng.random(1500) < 0.5)
    assert TabPTMClassifier().fit(X, y).feature_importances_.argmax() == 8


def test_importances_of_a_wide_table(rng):
    X = rng.normal(size=(200, 300))
    importances = TabPTMRegressor(variant="paper").fit(X, X[:, 250]).feature_importances_
    assert importances.argmax() == 250 and importances.sum() == pytest.approx(1)


def test_importances_follow_the_fit_and_survive_saving(rng, tmp_path):
    X = rng.normal(size=(200, 3))
    model = TabPTMRegressor().fit(X, X[:, 0])
    assert model.feature_importances_.argmax() == 0
    model.fit(X, 1e200 * X[:, 2]).set_params(variant="nonsense").save(tmp_path / "m.tabptm")
    assert model.feature_importances_.argmax() == 2
    loaded = tabptm.load(tmp_path / "m.tabptm")
    np.testing.assert_allclose(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
def test_tiny_tables_have_importances_and_full_sets(rng, n_rows):
    X = rng.normal(size=(n_rows, 2))
    model = TabPTMClassifier().fit(X, np.arange(n_rows) % 3)
    assert model.feature_importances_.sum() == pytest.approx(min(n_rows - 1, 1))
    assert model.predict_set(X).all()


def test_explain_speaks_of_the_rarer_class(rng):
    X = pd.DataFrame({"amount": rng.normal(size=600), "age": rng.normal(size=600)})
    model = TabPTMClassifier().fit(X, np.where(X.amount + rng.normal(size=600) > 2, "fraud", "ok"))
    risky = pd.DataFrame({"amount": [1.5], "age": [0.0]})
    why, other = model.explain(risky), model.explain(risky, label="ok")
    assert why.summary.iloc[0][["prediction", "explained"]].tolist() == ["ok", "fraud"]
    assert why.contributions.amount[0] > 0.1 and "probability of fraud" in repr(why)
    np.testing.assert_allclose(other.contributions, -why.contributions, atol=1e-9)
    np.testing.assert_allclose(model.unusualness(risky), why.summary.unusualness)
    with pytest.raises(ValueError, match="the classes are"):
        model.explain(risky, label="Fraud")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_sets_cover(rng, class_weight, coverage):
    X = rng.normal(size=(4000, 3))
    y = np.digitize(X[:, 0] + rng.normal(size=4000), [0, 1, 2])
    model = TabPTMClassifier(class_weight=class_weight).fit(X[:1000], y[:1000])
    assert covered(model, X[1000:], y[1000:], coverage).mean() == pytest.approx(coverage, abs=0.03)
    assert model.predict_set(X[1000:], coverage).mean() < 0.85


@pytest.mark.parametrize("groups", [None, "patient"])
@pytest.mark.filterwarnings("ignore:Most cells of")
def test_sets_cover_new_patients(rng, groups):
    patient = np.arange(600).repeat(5)
    X = pd.DataFrame({"patient": [f"p{k}" for k in patient], "x": rng.normal(size=3000)})
    y = rng.integers(3, size=600)[patient]
    model = TabPTMClassifier().fit(X[:1000], y[:1000], groups=groups)
    assert model.found_ == ({} if groups else {"groups": "patient"})
    assert covered(model, X[1000:], y[1000:]).mean() > 0.8
    mixed = X[990:1010]
    alone = np.vstack([model.predict_set(mixed[at : at + 1]) for at in range(20)])
    assert (model.predict_set(mixed) == alone).all()


def test_sets_refuse_a_percentage():
    with pytest.raises(ValueError, match="such as 0.9"):
        TabPTMClassifier().fit([[0], [1]], [0, 1]).predict_set([[0]], coverage=90)


def steps(rng, n_rows):
    X = rng.uniform(size=(n_rows, 4))
    return X, (X[:, 0] > 0.5) * (X[:, 1] > 0.3) * 10.0 + (X[:, 2] > 0.7) * 5


def test_a_tree_improves_a_table_of_steps(rng):
    (X, y), (X_new, y_new) = steps(rng, 600), steps(rng, 600)
    plain = TabPTMRegressor().fit(X, y)
    tree = DecisionTreeRegressor()
    extended = TabPTMRegressor(extra_views=[tree]).fit(X, y)
    assert 1 - extended.score(X_new, y_new) < 0.7 * (1 - plain.score(X_new, y_new))
    assert not hasattr(tree, "tree_")
    assert (pickle.loads(pickle.dumps(extended)).predict(X_new) == extended.predict(X_new)).all()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=10),
        HistGradientBoostingRegressor(max_iter=10),
        make_pipeline(StandardScaler(), LinearSVC()),
    ],
)
def test_any_estimator_serves_a_classifier(rng, estimator, n_classes):
    X = pd.DataFrame({"x": rng.normal(size=200), "plan": rng.choice(["a", "b", None], 200)})
    y = np.array(["low", "high", "top"])[np.digitize(X.x, [0, 1][: n_classes - 1])]
    model = TabPTMClassifier(extra_views=[estimator]).fit(X, y, rng.uniform(1, 2, 200))
    assert model.score(X, y) > 0.95


def test_an_estimator_sees_the_targets_own_scale(rng):
    X = rng.normal(size=(400, 2))
    y = rng.poisson(np.exp(2 + X[:, 0]))
    model = TabPTMRegressor(extra_views=[PoissonRegressor(alpha=0)]).fit(X, y)
    assert model.predictor_.context.blend_weights[-1] > 0.2
    with pytest.raises(ValueError, match="the target is a number"):
        TabPTMRegressor(extra_views=[DecisionTreeClassifier()]).fit(X, y)


def test_an_estimator_is_judged_on_new_groups(rng):
    patient = np.arange(100).repeat(6)
    X, y = rng.normal(size=(100, 3))[patient], rng.normal(size=100)[patient]
    X += 0.01 * rng.normal(size=X.shape)
    model = TabPTMRegressor(extra_views=[DecisionTreeRegressor()]).fit(X, y, groups=patient)
    assert model.predict(rng.normal(size=(200, 3))).std() < 0.5
