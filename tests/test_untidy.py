"""Tables as people have them: many levels, words, useless columns, copies, groups and dates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import tabptm
from tabptm import TabPTMClassifier, TabPTMRegressor, tuned

pytestmark = pytest.mark.filterwarnings("ignore:Most cells of")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def score(X, y, kind=TabPTMRegressor, **parameters):
    cut = 2 * len(y) // 3
    return kind(**parameters).fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("spell", ["z{}".format, "Corner Shop {}".format, int])
def test_every_level_counts(rng, spell):
    shop = rng.integers(200, size=3000)
    X = pd.DataFrame({"shop": [spell(k) for k in shop], "x": rng.normal(size=3000)})
    assert score(X, rng.normal(size=200)[shop] + 0.3 * rng.normal(size=3000)) > 0.85


@pytest.mark.parametrize("variant", ["paper", "paper-transformer"])
def test_the_published_variants_tell_all_levels_apart(rng, variant):
    shop = rng.integers(60, size=3000)
    X = pd.DataFrame({"shop": [f"z{k}" for k in shop]})
    assert score(X, shop % 2, TabPTMClassifier, variant=variant) > 0.95


def test_rare_levels_are_shrunk(rng):
    shop = rng.integers(800, size=1600)
    effects, X = 0.5 * rng.normal(size=800), pd.DataFrame({"shop": [f"z{k}" for k in shop]})
    predicted = TabPTMRegressor().fit(X, effects[shop] + rng.normal(size=1600)).predict(X)
    assert np.std(predicted - effects[shop]) < 0.45  # the levels' own means give 0.65, and zero 0.5


def test_a_level_changes_a_slope(rng):
    shop, price = rng.integers(100, size=4500), rng.normal(size=4500)
    X = pd.DataFrame({"shop": [f"z{k}" for k in shop], "price": price})
    assert score(X, rng.normal(size=100)[shop] * price + 0.3 * rng.normal(size=4500)) > 0.8


def test_an_ordered_category_fills_in_a_missing_level(rng):
    grades, k = list("EDCBA"), rng.choice([0, 1, 3, 4], 200)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(k, grades, ordered=True)})
    model = TabPTMRegressor().fit(X, k + 0.1 * rng.normal(size=200))
    assert model.predict(pd.DataFrame({"grade": ["C"]}))[0] == pytest.approx(2, abs=0.6)


def reviews(rng, moods, filler, joint):
    y = rng.integers(2, size=600)
    texts = [joint.join(rng.permutation([rng.choice(moods[t]), *rng.choice(filler, 6)])) for t in y]
    return pd.DataFrame({"review": texts, "x": rng.normal(size=600)}), y


@pytest.mark.parametrize(
    ("moods", "filler", "joint"),
    [
        ([["awful", "broken"], ["lovely", "sturdy"]], [f"word{k}" for k in range(200)], " "),
        ([["плохо", "брак"], ["отлично", "рад"]], "заказ цена цвет день товар".split(), " "),
        ([["ひどい", "残念"], ["最高", "満足"]], "荷物 今日 商品 値段 注文 店員 電話".split(), ""),
    ],
    ids=["English", "Russian", "Japanese"],
)
def test_words_in_any_script(rng, moods, filler, joint):
    assert score(*reviews(rng, moods, filler, joint), TabPTMClassifier) > 0.95


def test_misspelt_names_are_read_by_their_pieces(rng):
    jobs, k = ["senior engineer", "sales manager", "night porter"], rng.integers(3, size=600)

    def misspelt(text):
        at = rng.integers(len(text), size=2)
        return "".join(rng.choice(list("qxzjk")) if i in at else c for i, c in enumerate(text))

    assert score(pd.DataFrame({"job": [misspelt(jobs[at]) for at in k]}), 10.0 * k) > 0.9


def test_useless_columns_are_nearly_free(rng):
    X = rng.normal(size=(1200, 400))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 1] + 0.3 * rng.normal(size=1200)
    assert 1 - score(X, y) < 1.2 * (1 - score(X[:, :3], y))


def test_every_row_thrice_is_the_same_as_once(rng):
    X = rng.normal(size=(500, 4))
    y, thrice = X[:, 0] + rng.normal(size=500), np.tile(np.arange(300), 3)
    once, repeated = (TabPTMRegressor().fit(X[rows], y[rows]) for rows in (slice(300), thrice))
    np.testing.assert_allclose(repeated.predict_interval(X[300:]), once.predict_interval(X[300:]))


def test_oversampling_raises_recall(rng):
    X = rng.normal(size=(3000, 4))
    y = X[:, 0] + rng.normal(size=3000) > 2
    more = np.r_[:800, rng.choice(np.flatnonzero(y[:800]), 600)]
    plain, oversampled = (TabPTMClassifier().fit(X[rows], y[rows]) for rows in (slice(800), more))
    rare = X[800:][y[800:]]
    assert oversampled.predict(rare).mean() > max(0.6, plain.predict(rare).mean())


def visits(rng, n_patients, first=0):
    patient = np.arange(n_patients).repeat(6)
    height, risk = rng.normal(size=(2, n_patients))
    ill = rng.random(n_patients) < 1 / (1 + np.exp(-2 * risk))
    X = pd.DataFrame(
        {
            "patient": [f"p{first + k}" for k in patient],
            "height": height[patient],
            "marker": risk[patient] + 0.5 * rng.normal(size=len(patient)),
            "pulse": rng.normal(size=len(patient)),
        }
    )
    return X, ill[patient]


@pytest.mark.parametrize("columns", [slice(None), slice(1, None)], ids=["with ids", "without"])
def test_new_patients_get_doubt_and_known_ones_memory(rng, columns):
    (X, y), (X_new, y_new) = visits(rng, 200), visits(rng, 300, first=200)
    X, X_new, is_later = X.iloc[:, columns], X_new.iloc[:, columns], np.arange(len(y)) % 6 == 5
    model = TabPTMClassifier().fit(X[~is_later], y[~is_later])
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.6
    assert model.score(X[is_later], y[is_later]) > 0.9  # the marker alone gives 0.75


def sales(rng, n_days=700):
    X = pd.DataFrame({"day": pd.date_range("2021-03-01", periods=n_days)})
    X["promotion"] = rng.random(n_days) < 0.3
    return X, 50 - 0.1 * np.arange(n_days) + 8 * X.promotion + 2 * rng.normal(size=n_days)


@pytest.mark.parametrize("time", [None, "day"])
def test_a_steady_trend_goes_on(rng, time):
    covered = []
    for X, y in (sales(rng) for _ in range(6)):  # one series' rows share one error of slope
        model = TabPTMRegressor().fit(X[:600], y[:600], time=time)
        assert model.found_ == ({} if time else {"time": "day"})
        assert abs(np.mean(model.predict(X[600:]) - y[600:])) < 2
        covered.append(coverage(model, X[600:], y[600:]))
    assert np.mean(covered) > 0.8


def test_a_hidden_column_widens_only_its_own_rows(rng):
    X = rng.normal(size=(1600, 3))
    y = 4 * X[:, 2] + X[:, 0] + 0.3 * rng.normal(size=1600)
    model = TabPTMRegressor().fit(X[:600], y[:600])
    X[1100:, 2] = np.nan
    assert np.diff(model.predict_interval(X[600:1100])).mean() < 2
    assert coverage(model, X[1100:], y[1100:]) > 0.8


@pytest.mark.parametrize("kind", ["claims", "counts", "lognormal"])
def test_means_add_up_and_stay_in_bounds(rng, kind):
    X = rng.normal(size=(9000, 4))
    y = {
        "claims": (rng.random(9000) < 0.15) * rng.gamma(2, 500 * np.exp(0.5 * X[:, 0])),
        "counts": rng.poisson(np.exp(X[:, 0] - 0.5)),
        "lognormal": np.exp(0.5 * X[:, 0] + rng.normal(size=9000)),
    }[kind]
    model = TabPTMRegressor().fit(X[:3000], y[:3000])
    assert model.predict(X[3000:]).mean() / y[:3000].mean() == pytest.approx(1, abs=0.1)
    assert model.predict(3 * X[3000:]).min() >= 0 and model.predict_interval(3 * X).min() >= 0
    assert coverage(model, X[3000:], y[3000:]) > 0.87


def test_rows_of_tiny_weight_have_a_tiny_say_in_intervals(rng):
    X, is_junk = rng.normal(size=(900, 3)), np.arange(900) % 3 == 0
    y = X[:, 0] + rng.normal(size=900) - 100 * is_junk
    model = TabPTMRegressor().fit(X, y, sample_weight=np.where(is_junk, 1e-8, 1))
    assert np.diff(model.predict_interval(rng.normal(size=(200, 3)))).mean() < 4.5


@pytest.fixture(scope="module")
def everything():
    """A model that has found groups and time and reads words, and rows of every kind."""
    rng = np.random.default_rng(0)
    X, ill = visits(rng, 150)
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(np.arange(900) % 6 * 100 + X.index // 6, "D")
    X["note"] = [f"{rng.choice(['calm', 'sore'])} w{rng.integers(99)} w{k % 40}" for k in X.index]
    y = 3 * ill + X.note.str.startswith("sore") + 0.1 * rng.normal(size=900)
    is_new = (X.index >= 840) | (X.day > "2021-08-01")
    model = TabPTMRegressor().fit(X[~is_new], y[~is_new])
    assert model.found_.keys() == {"groups", "time"}
    return model, X[825:855], X[~is_new]


def test_a_row_is_the_same_alone_or_in_a_batch(everything):
    model, rows, _ = everything
    alone = np.vstack([model.predict_interval(rows[at : at + 1]) for at in range(len(rows))])
    np.testing.assert_allclose(model.predict_interval(rows), alone, rtol=1e-5, atol=1e-6)


def test_saving_keeps_words_groups_and_time(everything, tmp_path):
    model, rows, _ = everything
    model.save(tmp_path / "model.tabptm")
    loaded = tabptm.load(tmp_path / "model.tabptm")
    assert (loaded.predict_interval(rows) == model.predict_interval(rows)).all()


def test_reasons_speak_in_the_users_columns(everything):
    model, rows, training = everything
    why = model.explain(rows[:2])
    assert why.contributions.columns.equals(rows.columns)
    assert (why.contributions.note.abs() > 0.25).all()
    distances, found = model.kneighbors(training[:5], n_neighbors=1)
    assert found.ravel().tolist() == [0, 1, 2, 3, 4] and distances.max() < 1e-5


def test_new_groups_of_a_large_table_are_served_by_a_sample(rng, monkeypatch):
    monkeypatch.setattr(tuned.Folds, "most_quick_rows", 1000)
    patient, dose = rng.integers(300, size=4000), rng.normal(size=4000)
    X = pd.DataFrame({"patient": [f"p{k}" for k in patient], "dose": dose})
    y, is_new = rng.normal(size=300)[patient] + dose + 0.2 * rng.normal(size=4000), patient >= 200
    model = TabPTMRegressor().fit(X[~is_new], y[~is_new])
    assert len(model.predictor_.context.new_groups.context.indexes[0].rows) == 1000
    assert model.score(X[is_new], y[is_new]) > 0.4 and coverage(model, X[is_new], y[is_new]) > 0.83
