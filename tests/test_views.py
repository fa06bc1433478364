"""What a view of the user's own is given, and the catalog of built-in ones."""

import numpy as np
import pandas as pd
import pytest

from tabptm import TabPTMClassifier, TabPTMRegressor
from tabptm.views import VIEW_NAMES, Fit, catalog, fit_kernel_view

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "id": np.arange(90),
        "city": RNG.choice(["Oslo", "Paris", "Rome"], 90),
        "constant": 1.0,
        "day": pd.date_range("2024-01-01", periods=90),
        "size": RNG.normal(size=90),
        "age": np.where(np.arange(90) % 9, RNG.normal(size=90), np.nan),
    }
)


def fit_zero_view(problem):
    def view(standard, rank):
        return standard.new_zeros(len(standard), problem.targets.shape[1])

    return Fit(view, 0 * problem.targets[-problem.n_loo :])


def problem_of(kind, X, y):
    seen = []
    kind(extra_views=[lambda problem: seen.append(problem) or fit_zero_view(problem)]).fit(X, y)
    return seen[0]


@pytest.mark.parametrize("named", [True, False])
def test_a_view_is_told_the_users_columns(named):
    table = TABLE if named else TABLE.drop(columns="id").set_axis(range(5), axis=1)
    city, _, day, size, age = table.columns[-5:]
    problem = problem_of(TabPTMRegressor, table, TABLE["size"])
    assert problem.column_names == [*[day] * 4, size, age, age, *[city] * 3]
    assert problem.feature_names == [*[day] * 4, size, age, age, city]
    encoded = problem.standard[:, problem.column_names.index(size)]
    assert np.corrcoef(encoded, TABLE["size"][problem.order])[0, 1] > 0.99


def test_the_task_says_what_it_is():
    assert problem_of(TabPTMRegressor, TABLE, TABLE["size"]).task.is_regression
    task = problem_of(TabPTMClassifier, TABLE, np.arange(90) % 3).task
    assert task.is_classification and task.is_multiclass and task.n_classes == 3


@pytest.mark.parametrize("p", [0.5, 3, "braycurtis"])
def test_a_kernel_view_refuses_other_norms(p):
    with pytest.raises(ValueError, match="must be 1 or 2"):
        fit_kernel_view(problem_of(TabPTMRegressor, TABLE, TABLE["size"]), p)


@pytest.mark.parametrize("kind", [TabPTMClassifier, TabPTMRegressor])
def test_one_line_in_the_catalog_adds_a_view(kind, monkeypatch):
    line, y = catalog.BuiltInView("zero", fit_zero_view, network_reads=False), TABLE["size"] > 0
    monkeypatch.setattr(catalog, "VIEWS", (line, *catalog.VIEWS))
    model = kind(extra_views=[fit_zero_view]).fit(TABLE, y)
    assert model.predictor_.context.view_names == [*VIEW_NAMES, "zero", "extra 1"]
    assert model.score(TABLE, y) > 0.7


def test_a_view_that_is_left_out_keeps_its_name_and_has_no_weight():
    model = TabPTMClassifier().fit(TABLE, TABLE["size"] > 0)
    context = model.predictor_.context
    weights = dict(zip(context.view_names, context.blend_weights.tolist(), strict=True))
    assert list(weights) == list(VIEW_NAMES) and sum(weights.values()) == pytest.approx(1)
    assert weights["linear"] == 0 and "linear" not in context.views


def test_thinning_keeps_every_class_and_its_share():
    y = np.repeat([0, 1, 2], [69, 20, 1])
    thinned = problem_of(TabPTMClassifier, TABLE, y).thinned(30)
    assert np.abs(thinned.labels.bincount().numpy() - [23, 7, 1]).max() <= 1
    assert thinned.labels.unique().tolist() == [0, 1, 2]
    assert np.array_equal(y[thinned.order], thinned.labels)
