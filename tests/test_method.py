"""The numeric core, below the estimators: sizes, devices, threads and calibration."""

import threading
import weakref

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from tabptm import tuned
from tabptm.compute import runtime
from tabptm.estimators.checkpoints import load_checkpoint
from tabptm.estimators.neighborhood import Neighborhood
from tabptm.estimators.predictor import fit_predictor
from tabptm.neighbors import partitions
from tabptm.neighbors.search import nearest
from tabptm.tables.values import Table


def table(n_rows, n_classes, n_columns=5, seed=0):
    """Values with a category and gaps, their levels, and a target."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, n_columns))
    values[:, -1] = rng.integers(3, size=n_rows)
    y = np.sin(2 * values[:, 0]) + values[:, 1] * (values[:, -1] > 0)
    y += 0.2 * rng.normal(size=n_rows)
    values[rng.random(n_rows) < 0.05, 2] = np.nan
    if n_classes:
        y = y.argsort().argsort() * n_classes // n_rows
    return values, np.array([0] * (n_columns - 1) + [3]), y


def outputs(predictor, values):
    if predictor.checkpoint.task == "classification":
        return predictor.probabilities(values)
    return np.column_stack([predictor.mean(values), predictor.quantiles(values, [0.1, 0.9])])


def fit_and_predict(n_rows, n_classes, **options):
    values, n_levels, y = table(n_rows + 200, n_classes)
    predictor = fit_predictor(values[200:], n_levels, y[200:], n_classes=n_classes, **options)
    return outputs(predictor, values[:200])


@pytest.fixture
def small_limits(monkeypatch):
    """Send a few thousand rows down the path that millions take."""
    monkeypatch.setattr(tuned.KernelSolve, "kept_entries", 500)
    monkeypatch.setattr(tuned.KernelSolve, "sampled_rows", 2000)
    monkeypatch.setattr(tuned.Search, "exact_rows", 500)
    monkeypatch.setattr(tuned.Search, "scanned_rows", 1024)


CASES = [
    ("full", 300, 0),
    ("full", 300, 3),
    ("full", 2201, 2),
    ("paper", 300, 0),
    ("paper", 300, 3),
]


@pytest.mark.parametrize(("variant", "n_rows", "n_classes"), CASES)
def test_pytorch_loops_agree_with_the_compiled_ones(variant, n_rows, n_classes, monkeypatch):
    expected = fit_and_predict(n_rows, n_classes, variant=variant)
    monkeypatch.setattr(runtime, "COMPILES_FOR_CPU", False)
    assert np.abs(fit_and_predict(n_rows, n_classes, variant=variant) - expected).mean() < 2e-3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize(
    ("variant", "n_rows", "n_classes"), [*CASES, ("full", 40_000, 0), ("full", 40_000, 3)]
)
def test_cuda_agrees_with_the_cpu(variant, n_rows, n_classes, monkeypatch):
    monkeypatch.setattr(tuned.Product, "least_rows", n_rows)  # it has its own CUDA test
    expected = fit_and_predict(n_rows, n_classes, variant=variant, device="cpu")
    found = fit_and_predict(n_rows, n_classes, variant=variant, device="cuda")
    assert np.abs(found - expected).mean() < 5e-3


@pytest.mark.parametrize("n_classes", [0, 3])
def test_cells_stay_close_to_the_exact_solve(n_classes, monkeypatch):
    in_cells = fit_and_predict(2500, n_classes)
    monkeypatch.setattr(tuned.KernelSolve, "dense_rows", 2500)
    assert np.abs(fit_and_predict(2500, n_classes) - in_cells).mean() < 0.02


def test_only_fine_detail_gets_large_cells():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 3))

    def cell_rows(y):
        predictor = fit_predictor(values, np.zeros(3, int), y, n_classes=0)
        smoother = predictor.context.views["Euclidean"].smoother
        return getattr(smoother, "fine", smoother).alpha.shape[-1]

    assert cell_rows(values[:, 0] + 3 * rng.normal(size=3000)) <= 375
    assert cell_rows(np.sin(3 * values).prod(1) + values[:, 0]) >= 1500


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_largest_path_agrees_and_ignores_the_batch(n_classes, request):
    expected = fit_and_predict(4000, n_classes)
    request.getfixturevalue("small_limits")
    values, n_levels, y = table(4200, n_classes)
    predictor = fit_predictor(values[200:], n_levels, y[200:], n_classes=n_classes)
    found = outputs(predictor, values[:200])
    assert np.abs(found - expected).mean() < 0.03
    alone = np.vstack([outputs(predictor, values[i : i + 1]) for i in range(10)])
    assert np.allclose(alone, found[:10], atol=1e-6)


def test_no_training_row_is_left_out_of_a_large_fit(small_limits):
    values, n_levels, y = table(4000, 0)
    predictor = fit_predictor(values, n_levels, y, n_classes=0)
    assert predictor.context.metric_view.smoother.fine.alpha[:, 0].count_nonzero() == 4000
    found = Neighborhood(predictor, Table(values)).search(Table(values), 1)[1]
    assert np.array_equal(found[:, 0], np.arange(4000))


@pytest.mark.parametrize("n_rows", [2, 3, 5, 9, 200, 201, 1001, 1025, 2048, 2049])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_every_size_works(n_rows, n_classes):
    values, n_levels, y = table(n_rows, n_classes)
    predictor = fit_predictor(values, n_levels, y, n_classes=n_classes)
    assert np.isfinite(outputs(predictor, table(20, 0, seed=1)[0])).all()


@pytest.mark.parametrize("n_rows", [600, 3000])
def test_a_table_of_duplicates_is_learnt(n_rows):
    values = np.random.default_rng(0).integers(2, size=(n_rows, 2)).astype(float)
    y = (values[:, 0] != values[:, 1]).astype(int)
    predictor = fit_predictor(values, np.zeros(2, int), y, n_classes=2)
    assert predictor.probabilities(values)[np.arange(n_rows), y].min() > 0.9


@pytest.mark.parametrize("n_rows", [127, 128, 512, 513, 1500])
@pytest.mark.parametrize("k", [1, 24, 64, 100])
@pytest.mark.parametrize("n_values", [1, 3, 1000], ids=["identical", "ties", "distinct"])
def test_the_search_matches_a_stable_sort(n_rows, k, n_values):
    seeded = torch.Generator().manual_seed(0)
    rows = torch.randint(n_values, (n_rows, 5), generator=seeded).float()
    expected = torch.cdist(rows[:20], rows, p=1).sort(dim=1, stable=True)
    found, places = nearest(rows[:20], rows, k)
    assert torch.equal(found, expected.values[:, :k])
    assert torch.equal(places, expected.indices[:, :k])


@pytest.mark.parametrize("n_rows", [1, 32, 33, 257, 8193])
@pytest.mark.parametrize("spread", [0, 1], ids=["identical", "distinct"])
def test_a_partition_holds_each_row_once(n_rows, spread):
    rows = spread * torch.randn(n_rows, 3, generator=torch.Generator().manual_seed(0))
    _, cells, is_first = partitions.partition(rows, cell_size=32)
    assert cells.shape[1] <= 32 and is_first.any(1).all()
    assert torch.equal(cells[is_first].sort().values, torch.arange(n_rows))


def test_the_regressor_stays_within_one_typical_error_of_the_blend():
    checkpoint = load_checkpoint("full", "regression")
    seeded = torch.Generator().manual_seed(0)
    features = 10 * torch.randn(200, checkpoint.n_features, generator=seeded).double()
    start, unit = features[:, 0], features[:, 1].abs_()
    assert ((checkpoint.network(features)[:, 0] - start).abs() <= unit + 1e-9).all()


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 6))
    truth = 1 / (1 + np.exp(1 - 2 * np.sin(values[:, 0]) - values[:, 1]))
    y = (rng.random(4000) < truth).astype(int)
    predictor = fit_predictor(values[:1500], np.zeros(6, int), y[:1500], n_classes=2)
    predicted = predictor.probabilities(values[1500:])[:, 1]
    for group in np.array_split(predicted.argsort(), 5):
        assert abs(predicted[group].mean() - truth[1500:][group].mean()) < 0.05


def test_quantiles_cover_and_never_cross():
    values, n_levels, y = table(3000, 0)
    predictor = fit_predictor(values[:1000], n_levels, y[:1000], n_classes=0)
    levels = np.array([1e-6, 0.05, 0.25, 0.5, 0.500001, 0.75, 0.95, 1 - 1e-6])
    quantiles = predictor.quantiles(values[1000:], levels)
    assert (np.diff(quantiles) >= 0).all()
    assert np.abs((y[1000:, None] < quantiles).mean(0) - levels).max() < 0.05


def test_an_unseen_level_is_neither_of_two_levels():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(2, size=200), rng.normal(size=200)])
    y = values[:, 0] + 0.05 * rng.normal(size=200)
    predictor = fit_predictor(values, np.array([2, 0]), y, n_classes=0)
    assert 0.25 < predictor.mean(np.array([[-1.0, 0.0]]))[0] < 0.75


def test_threads_change_neither_the_answer_nor_the_process():
    def settings():
        return torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]

    expected = fit_and_predict(2200, 2, n_jobs=1)
    before, results = settings(), []
    callers = [
        threading.Thread(target=lambda: results.append(fit_and_predict(2200, 2, n_jobs=3)))
        for _ in range(2)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert len(results) == 2 and all(np.allclose(found, expected, atol=1e-4) for found in results)
    assert settings() == before


@pytest.mark.parametrize("n_new", [1, 2])
def test_pytorch_is_serial_while_predicting(n_new, monkeypatch):
    """On a busy machine, its own threads make one row many times slower."""
    values, n_levels, y = table(100, 2)
    predictor, seen = fit_predictor(values, n_levels, y, n_classes=2), []
    describe = predictor.context.describe
    monkeypatch.setattr(
        predictor.context,
        "describe",
        lambda part: seen.append(torch.get_num_threads()) or describe(part),
    )
    predictor.probabilities(values[:n_new])
    assert seen == [1]


def test_finished_work_is_freed_while_every_thread_is_busy():
    both_busy = threading.Barrier(2, timeout=60)

    def is_freed(_):
        both_busy.wait()
        items = [np.zeros(1), np.zeros(1)]
        watched = weakref.ref(items[0])
        runtime.parallel_map(len, items)
        del items
        freed = watched() is None
        both_busy.wait()
        return freed

    with runtime.threads(2):
        assert all(runtime.parallel_map(is_freed, range(2)))
