"""The view that large tables get: what it finds, and the odd tables that it must survive."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import tabptm
from tabptm import tuned
from tabptm.bench.ablation import BlendOnly
from tabptm.compute import runtime
from tabptm.estimators.predictor import standardise
from tabptm.views.problem import make_problem
from tabptm.views.product_view import fit_product_view

N_ROWS = 8000


def columns(n_rows=N_ROWS, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, 6))


def noise(n_rows=N_ROWS):
    return np.random.default_rng(2).normal(size=n_rows)


def signal(x):
    return x[:, 0] * x[:, 1] * (x[:, 2] > 0.3) + 2 * ((x[:, 3] > 0) ^ (x[:, 4] > 1))


def fitted(x, y, n_classes=0, n_jobs=1, **options):
    """The problem, its fit, and a function from new rows to estimates on the target's scale."""
    y, mean, deviation = (y, 0, 1) if n_classes else standardise(y)
    with runtime.threads(n_jobs):
        problem = make_problem(x, np.zeros(x.shape[1], int), y, n_classes=n_classes, **options)
        fit = fit_product_view(problem)

    def estimate(new):
        centred = fit.view(*torch.as_tensor(problem.encoding(new)))
        if n_classes:
            return (centred + fit.view.shares).numpy()
        return mean + deviation * centred[:, 0].numpy()

    return problem, fit, estimate


def test_it_finds_columns_that_only_act_together():
    x, new = columns(), columns(seed=1)
    estimate = fitted(x, signal(x) + 0.5 * noise())[2]
    assert np.std(estimate(new) - signal(new)) < 0.2 * signal(new).std()


@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_its_probabilities_beat_the_shares(n_classes):
    x = columns(2 * N_ROWS)
    y = (signal(x) + 0.5 * noise(len(x))).argsort().argsort() * n_classes // len(x)
    chances = fitted(x[:N_ROWS], y[:N_ROWS], n_classes)[2](x[N_ROWS:])
    chances = np.hstack([1 - chances, chances]) if n_classes == 2 else chances
    assert np.allclose(chances.sum(1), 1, atol=1e-4)
    assert -np.log(chances[np.arange(N_ROWS), y[N_ROWS:]]).mean() < np.log(n_classes) - 0.35


@pytest.mark.parametrize("target", [noise(), np.exp(2 * noise())], ids=["normal", "outliers"])
def test_noise_earns_next_to_no_terms(target):
    assert len(fitted(columns(), target)[1].view.products) <= 4


def test_the_left_out_rows_have_no_say_in_their_estimates():
    x = columns()
    problem, fit, _ = fitted(x, signal(x) + noise())
    problem.targets[-problem.n_loo :] = problem.targets[-problem.n_loo :].flip(0)
    with runtime.threads(1):
        assert torch.equal(fit_product_view(problem).loo, fit.loo)


def test_rows_count_by_their_weight():
    x, agrees = columns(), np.arange(N_ROWS) % 2 == 0
    y = np.where(agrees, 1, -1) * np.sign(x[:, 0]) + 0.1 * noise()
    estimate = fitted(x, y, sample_weight=np.where(agrees, 3.0, 1.0))[2]
    assert np.mean(estimate(x) * np.sign(x[:, 0])) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("n_rare", [1, 3, 200])
def test_a_rare_class_keeps_its_share(n_rare):
    y = (np.arange(N_ROWS) < n_rare).astype(int)
    assert fitted(columns(), y, 2)[2](columns(seed=1)).mean() == pytest.approx(y.mean(), abs=2e-3)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("kind", ["one column", "copies", "bits", "one odd row"])
def test_a_noiseless_target_of_degenerate_columns_is_learnt(kind, n_classes):
    first = columns()[:, :1]
    x = {
        "one column": first,
        "copies": first.repeat(70, 1),
        "bits": np.sign(columns()),
        "one odd row": np.column_stack([first, np.arange(N_ROWS) == 0]),
    }[kind]
    y = (x[:, 0] > 0).astype(int) if n_classes else x[:, 0]
    assert np.abs(fitted(x, y, n_classes)[2](x).ravel() - y).mean() < 0.03


def test_a_far_row_stays_within_the_targets_range():
    x = columns()
    y = x[:, :3].prod(1) + 0.1 * noise()
    found = fitted(x, y)[2](1e6 * columns(100))
    assert y.min() - 1e-4 <= found.min() and found.max() <= y.max() + 1e-4


def test_threads_do_not_change_it():
    x = columns(3 * N_ROWS)
    y = (signal(x) + noise(len(x)) > 1).astype(int)
    assert np.array_equal(fitted(x, y, 2, n_jobs=3)[2](x), fitted(x, y, 2)[2](x))


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_plain_pytorch_fits_as_well(device, n_classes, monkeypatch):
    """Rounding can tip the choice of a term, so the errors agree more closely than the answers."""
    x = columns(3 * N_ROWS)
    y = signal(x) + noise(len(x))
    y = np.digitize(y, [0, 2]) if n_classes else y
    problem, expected, _ = fitted(x, y, n_classes)
    monkeypatch.setattr(runtime, "COMPILES_FOR_CPU", False)
    found = fitted(x, y, n_classes, device=torch.device(device))[1].loo.cpu()
    targets = problem.targets[-problem.n_loo :]
    assert (found - expected.loo).abs().mean() < 0.03
    assert abs((found - targets).norm() / (expected.loo - targets).norm() - 1) < 0.01


def test_a_large_model_uses_it_and_saves_it(tmp_path):
    x, new = columns(tuned.Product.least_rows + 1), columns(2000, seed=1)
    without = BlendOnly(("Manhattan", "Euclidean"), classify=True).fit(x, signal(x) > 1)
    model = tabptm.TabPTMClassifier().fit(x, signal(x) > 1)
    chances = model.predict_proba(new)
    error, kernels_error = (
        1 - roc_auc_score(signal(new) > 1, each[:, 1])
        for each in (chances, without.predict_proba(new))
    )
    assert error < 0.5 * kernels_error
    assert np.allclose(model.predict_proba(new[:1]), chances[:1], atol=1e-7)
    model.save(tmp_path / "model.tabptm")
    assert np.array_equal(tabptm.load(tmp_path / "model.tabptm").predict_proba(new), chances)
