"""Each shipped checkpoint's features and predictions, pinned on small generated tables.

After changing the model on purpose, record them again: python tests/test_golden.py
"""

from pathlib import Path

import numpy as np
import pytest

from tabptm import TabPTMClassifier, TabPTMRegressor

GOLDEN = Path(__file__).parent / "fixtures" / "golden.npz"
N_NEW = 4
CASES = {  # variant, training rows, classes
    "full-binary": ("full", 150, 2),
    "full-three-classes": ("full", 400, 3),
    "full-many-classes": ("full", 280, 14),
    "full-binary-in-cells": ("full", 2200, 2),
    "full-regression": ("full", 300, 0),
    "paper-classification": ("paper", 150, 3),
    "paper-transformer-classification": ("paper-transformer", 150, 3),
    "paper-regression": ("paper", 150, 0),
}


def table(n_rows, n_classes):
    """Three numbers, one skewed and one with missing values, and a category."""
    rng = np.random.RandomState(0)  # unlike a Generator's, its stream never changes
    X = rng.normal(size=(n_rows, 4))
    X[:, 3] = rng.randint(3, size=n_rows)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 3] > 0) + 0.3 * rng.normal(size=n_rows)
    X[:, 1] = np.exp(X[:, 1])
    X[rng.rand(n_rows) < 0.05, 2] = np.nan
    return X, y.argsort().argsort() * n_classes // n_rows if n_classes else np.exp(y / 2)


def computed(case):
    variant, n_rows, n_classes = CASES[case]
    X, y = table(N_NEW + n_rows, n_classes)
    kind = TabPTMClassifier if n_classes else TabPTMRegressor
    model = kind(variant=variant, categorical_features=[3], device="cpu").fit(X[N_NEW:], y[N_NEW:])
    new = X[:N_NEW]
    features = model.predictor_.context.describe(model.schema_.transform(new)).numpy()
    if n_classes:
        predictions = model.predict_proba(new)
    else:
        predictions = np.column_stack([model.predict(new), model.predict_interval(new)])
    return {f"{case}.features": features, f"{case}.predictions": predictions}


@pytest.mark.parametrize("case", CASES)
def test_features_and_predictions_are_as_recorded(case):
    with np.load(GOLDEN) as golden:
        for key, found in computed(case).items():
            # Another processor rounds float32 differently, and the solves magnify that.
            tolerance = 1e-2 if key.endswith("features") else 2e-3
            np.testing.assert_allclose(found, golden[key], rtol=0, atol=tolerance, err_msg=key)


def test_every_shipped_checkpoint_is_pinned():
    shipped = {path.stem for path in (Path(__file__).parents[1] / "tabptm/weights").iterdir()}
    tasks = {True: "classification", False: "regression"}
    assert shipped == {f"{variant}-{tasks[n > 0]}" for variant, _, n in CASES.values()}


if __name__ == "__main__":
    arrays = {key: each for case in CASES for key, each in computed(case).items()}
    np.savez_compressed(GOLDEN, **{key: each.astype(np.float32) for key, each in arrays.items()})
