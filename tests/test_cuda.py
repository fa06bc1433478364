"""The estimators on a GPU, with tables as people have them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import tabptm
from tabptm import TabPTMClassifier, TabPTMRegressor

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
    pytest.mark.filterwarnings("ignore:Most cells of"),
]


def sales(n_rows=3600):
    """Shops, notes, dates and gaps; the last rows are later, and some are from new shops."""
    rng = np.random.default_rng(0)
    day = np.sort(rng.integers(700, size=n_rows))
    shop, mood = rng.integers(100 + day // 30), rng.integers(2, size=n_rows)
    X = pd.DataFrame(
        {
            "shop": [f"z{k}" for k in shop],
            "floor_area": rng.normal(size=130)[shop],
            "note": [f"{['poor', 'fine'][k]} word{rng.integers(300)} today" for k in mood],
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "price": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
        }
    )
    y = 2 * rng.normal(size=130)[shop] + mood + X.price.fillna(0) + day / 400
    return X, y.to_numpy() + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize("told", [{}, {"groups": "shop"}, {"time": "date"}], ids=str)
@pytest.mark.parametrize("kind", [TabPTMClassifier, TabPTMRegressor])
def test_cuda_scores_as_the_cpu_does(kind, told):
    X, y = sales()
    y = y if kind is TabPTMRegressor else pd.qcut(y, 3, labels=False)
    weights = np.linspace(0.5, 1.5, 3000)
    cpu, cuda = (
        kind(device=device).fit(X[:3000], y[:3000], weights, **told) for device in ("cpu", "cuda")
    )
    assert cuda.predictor_.device.type == "cuda" and cuda.found_ == cpu.found_
    new = X[3000:], y[3000:]
    assert cuda.score(*new) == pytest.approx(cpu.score(*new), abs=0.02)


def test_a_cuda_model_does_all_that_a_cpu_model_does(tmp_path):
    X, y = sales()
    cpu, cuda = (
        TabPTMRegressor(device=device).fit(X[:3000], y[:3000]) for device in ("cpu", "cuda")
    )
    new = X[3000:]
    assert np.abs(cuda.predict_interval(new) - cpu.predict_interval(new)).mean() < 0.05 * y.std()
    assert np.allclose(cuda.feature_importances_, cpu.feature_importances_, atol=0.05)
    assert np.mean(cuda.kneighbors(new, 1)[1] == cpu.kneighbors(new, 1)[1]) > 0.9
    assert np.allclose(cuda.explain(new[:2]).summary.prediction, cuda.predict(new[:2]), atol=1e-3)

    cuda.save(tmp_path / "model.tabptm")
    for opened in (tabptm.load(tmp_path / "model.tabptm"), pickle.loads(pickle.dumps(cuda))):
        assert opened.predictor_.device.type == "cpu"
        assert np.abs(opened.predict(new) - cuda.predict(new)).mean() < 5e-3 * y.std()


def test_cuda_takes_a_users_view_and_gives_prediction_sets():
    from sklearn.linear_model import LogisticRegression

    X, y = sales()
    labels = (y > np.median(y)).astype(int)
    model = TabPTMClassifier(device="cuda", extra_views=[LogisticRegression()])
    sets = model.fit(X[::2], labels[::2]).predict_set(X[1::2])
    assert sets[np.arange(len(sets)), labels[1::2]].mean() > 0.85
