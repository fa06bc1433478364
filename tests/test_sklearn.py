"""The estimators as citizens of scikit-learn, with weights and more rows."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from tabptm import MetaRepresentation, TabPTMClassifier, TabPTMRegressor

ESTIMATORS = [TabPTMClassifier(), TabPTMRegressor(), MetaRepresentation()]
IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)


def expected_failures(estimator):
    reason = "leave-one-out treats a repeated row as its own neighbour, but not a weighted one"
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    estimator_checks.check_dataframe_column_names_consistency(repr(estimator), estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_set_output(check):
    check("MetaRepresentation", MetaRepresentation())


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, tabptm; assert not {'torch', 'sklearn', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_pipeline_and_parallel_grid_search():
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), TabPTMClassifier())
    grid = {"tabptmclassifier__variant": ["full", "paper", "paper-transformer"]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(IRIS, SPECIES)
    assert search.cv_results_["mean_test_score"].min() > 0.9


def test_pickle_after_explaining():
    model = TabPTMClassifier().fit(IRIS, SPECIES)
    why, copy = model.explain(IRIS[:1]), pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(IRIS), model.predict_proba(IRIS))
    assert_array_equal(copy.explain(IRIS[:1]).contributions, why.contributions)


def test_multi_output():
    X, Y = IRIS.iloc[:, :3], np.c_[IRIS.iloc[:, 3], SPECIES]
    assert (
        MultiOutputRegressor(TabPTMRegressor()).fit(X[::2], Y[::2]).score(X[1::2], Y[1::2]) > 0.85
    )
    labels = Y > 1
    model = MultiOutputClassifier(TabPTMClassifier()).fit(X[::2], labels[::2])
    assert model.score(X[1::2], labels[1::2]) > 0.85


@pytest.fixture
def one_cause():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 3)), columns=["a", "cause", "b"])
    return TabPTMRegressor().fit(X[:200], X.cause[:200]), X[200:]


def test_permutation_importance(one_cause):
    model, X = one_cause
    drop = permutation_importance(model, X, X.cause, random_state=0).importances_mean
    assert drop[1] > 1 and np.abs(drop[[0, 2]]).max() < 0.05


def test_shap(one_cause):
    import shap

    model, X = one_cause
    credit = shap.KernelExplainer(model.predict, X)(X[:5])
    assert_allclose(credit.values[:, 1], X.cause[:5] - X.cause.mean(), atol=0.2)


def test_a_training_row_is_never_its_own_neighbour():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 3)), rng.normal(size=200)
    describe = MetaRepresentation(n_neighbors=3)
    features = describe.fit_transform(X, noise)
    assert cross_val_score(Ridge(), features, noise).mean() < 0.1
    assert_array_equal(describe.transform(X[::-1][:50]), features[::-1][:50])
    assert describe.fit_transform(X, noise > 0).min() > 0


def test_twins_see_each_other_and_not_themselves():
    describe = MetaRepresentation(n_neighbors=1, metrics=[1]).set_output(transform="pandas")
    features = describe.fit_transform([[0], [0], [5], [5]], [0.5, 1.5, 2.5, 3.5])
    assert features.l1_target_1.tolist() == [1.5, 0.5, 3.5, 2.5]


@pytest.mark.parametrize("model", ESTIMATORS[:2], ids=repr)
def test_zero_weight_removes_a_row(model):
    weights = np.arange(150) % 3 > 0
    weighted = clone(model).fit(IRIS, SPECIES, sample_weight=weights)
    removed = clone(model).fit(IRIS[weights], SPECIES[weights])
    assert_allclose(weighted.predict(IRIS), removed.predict(IRIS), atol=1e-4)
    expected = np.flatnonzero(weights)[removed.kneighbors(IRIS)[1]]
    assert_array_equal(weighted.kneighbors(IRIS)[1], expected)
    assert weights[weighted.kneighbors(return_distance=False)].all()


@pytest.mark.parametrize("variant", ["full", "paper"])
def test_heavier_rows_win_a_disagreement(variant):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), np.arange(300) % 2
    weights, new = np.where(y, 9.0, 1.0), rng.normal(size=(100, 2))
    classifier = TabPTMClassifier(variant=variant).fit(X, y, weights)
    assert 0.75 < classifier.predict_proba(new)[:, 1].mean() < 0.98
    assert 0.75 < TabPTMRegressor(variant=variant).fit(X, y, weights).predict(new).mean() < 1
    rescaled = clone(classifier).fit(X, y, weights * 1024)
    assert_allclose(rescaled.predict_proba(new), classifier.predict_proba(new), atol=1e-4)


def test_a_class_of_weight_zero_is_listed_and_never_predicted():
    model = TabPTMClassifier().fit(IRIS, SPECIES, sample_weight=SPECIES != 1)
    assert model.classes_.tolist() == [0, 1, 2] and not model.predict_proba(IRIS)[:, 1].any()


def test_class_weight():
    X, y = make_blobs([270, 30], centers=[[0, 0], [1, 1]], random_state=0)

    def odds(class_weight):
        probabilities = TabPTMClassifier(class_weight=class_weight).fit(X, y).predict_proba(X)
        return probabilities[:, 1] / probabilities[:, 0]

    assert_allclose(odds("balanced"), 9 * odds(None))
    assert_allclose(odds({1: 4}), 4 * odds(None))
    for wrong in ({"1": 4}, {1: -1}, "even", {0: 0, 1: 0}):
        with pytest.raises(ValueError, match="(?i)class.weight"):
            odds(wrong)


@pytest.mark.parametrize("model", ESTIMATORS[:2], ids=repr)
def test_partial_fit_is_fit_on_all_the_rows(model):
    X = IRIS.assign(group=np.arange(150) // 40)
    weights = np.r_[np.ones(100), np.full(50, 2.0)]
    whole = clone(model).fit(X.astype({"group": "category"}), SPECIES, weights)
    pieces = clone(model)
    for rows, weight in [(slice(50), None), (slice(50, 100), None), (slice(100, 150), 2)]:
        batch = X[rows].astype({"group": "category"})
        pieces.partial_fit(batch, SPECIES[rows], sample_weight=weight)
    assert_array_equal(pieces.kneighbors(X), whole.kneighbors(X))
    assert_array_equal(pieces.predict(X), whole.predict(X))


def test_partial_fit_with_declared_classes_and_bad_batches():
    model = TabPTMClassifier().partial_fit(IRIS[:100], SPECIES[:100], classes=[0, 1, 2])
    before = model.predict_proba(IRIS)
    assert before.shape == (150, 3) and not before[:, 2].any()
    with pytest.raises(ValueError, match="mix int and str"):
        model.partial_fit(IRIS[:2], ["a", "b"])
    assert_array_equal(model.predict_proba(IRIS), before)
    assert model.partial_fit(IRIS[100:], SPECIES[100:]).score(IRIS, SPECIES) > 0.9


def test_quantile_levels():
    model = TabPTMRegressor().fit(IRIS, SPECIES)
    ordered = model.predict_quantiles(IRIS, [0.05, 0.5, 0.95])
    assert_array_equal(model.predict_quantiles(IRIS, [0.95, 0.05, 0.5]), ordered[:, [2, 0, 1]])
    assert_array_equal(model.predict_quantiles(IRIS, 0.5), ordered[:, 1])
    assert_allclose(model.predict_interval(IRIS), ordered[:, [0, 2]], atol=1e-9)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(IRIS, [5, 95])
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(IRIS, coverage=90)
