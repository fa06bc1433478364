"""Real machines: forked processes, PyTorch's global settings, and a GPU that may not work."""

import multiprocessing
import pickle
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import tabptm
from tabptm import MetaRepresentation, TabPTMClassifier, TabPTMRegressor
from tabptm.compute import runtime
from tabptm.compute.runtime import CPU, GPU_ROWS, GPU_THREADS, parallel_map, resolve_device, threads
from tabptm.estimators import features

X = np.random.default_rng(0).normal(size=(120, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]
CUDA = torch.device("cuda")


def everything(folder):
    """The results of each public way to fit and to predict."""
    classifier, regressor = TabPTMClassifier().fit(X, Y > 0), TabPTMRegressor().fit(X, Y)
    regressor.save(folder / "model.tabptm")
    return [
        classifier.predict_proba(X),
        classifier.kneighbors(X)[0],
        classifier.feature_importances_,
        np.array(repr(regressor.explain(X[:1]))),
        regressor.predict_interval(X),
        tabptm.load(folder / "model.tabptm").predict(X),
        MetaRepresentation().fit(X, Y).transform(X),
    ]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return everything(tmp_path_factory.mktemp("plain"))


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other, strict=True)


def succeeds_in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)  # only reached if the child hangs
    child.kill()
    return child.exitcode == 0


needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this platform cannot fork"
)


@needs_fork
def test_a_forked_child_fits_and_predicts(expected, tmp_path):
    torch.ones(600, 600) @ torch.ones(600, 600)  # starts PyTorch's threads, which a child lacks
    assert succeeds_in_a_fork(lambda: assert_same(everything(tmp_path), expected))


@needs_fork
def test_forking_while_another_thread_works():
    model, before = TabPTMClassifier().fit(X, Y > 0), torch.get_num_threads()
    probabilities = model.predict_proba(X)
    started, forked = threading.Event(), threading.Event()

    def work():
        with threads(2), runtime._serial_libraries.lock:
            started.set()
            forked.wait()

    def predict():
        assert_array_equal(model.predict_proba(X), probabilities)
        assert torch.get_num_threads() == before and not runtime._serial_libraries.callers

    other = threading.Thread(target=work)
    other.start()
    started.wait()
    try:
        assert succeeds_in_a_fork(predict)
    finally:
        forked.set()
        other.join()


@contextmanager
def setting(change, value, usual):
    change(value)
    try:
        yield
    finally:
        change(usual)


SETTINGS = {
    "float64": lambda: setting(torch.set_default_dtype, torch.float64, torch.float32),
    "float16": lambda: setting(torch.set_default_dtype, torch.float16, torch.float32),
    "device": lambda: setting(torch.set_default_device, "meta", None),
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "precision": lambda: setting(torch.set_float32_matmul_precision, "medium", "highest"),
    "no_grad": torch.no_grad,
}


def global_state():
    modes = torch.is_autocast_enabled("cpu"), torch.is_grad_enabled(), torch.get_num_threads()
    return torch.empty(0).dtype, torch.empty(0).device, torch.get_float32_matmul_precision(), modes


@pytest.mark.parametrize("name", SETTINGS)
def test_global_settings_change_nothing_and_are_kept(name, expected, tmp_path):
    with SETTINGS[name]():
        before = global_state()
        assert_same(everything(tmp_path), expected)
        assert global_state() == before


def test_tf32_is_off_while_we_work():
    matmul = torch.backends.cuda.matmul
    with setting(lambda value: setattr(matmul, "allow_tf32", value), True, False):
        with threads(2):
            assert parallel_map(lambda _: matmul.allow_tf32, range(2)) == [False, False]
        assert matmul.allow_tf32


@pytest.fixture
def gpu(monkeypatch):
    """A pretend GPU. Its `trials` are counted, and raise its `fault` if it has one."""

    def gpu(device):
        gpu.trials += 1
        if gpu.fault:
            raise RuntimeError(gpu.fault)

    gpu.trials, gpu.fault = 0, None
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(runtime, "_try_out", gpu)
    runtime._gpu_fault.cache_clear()
    yield gpu
    runtime._gpu_fault.cache_clear()


def test_a_gpu_is_tried_once_and_only_when_wanted(gpu):
    assert resolve_device("auto", GPU_ROWS - 1) == resolve_device("cpu") == CPU and not gpu.trials
    assert resolve_device("auto") == resolve_device("auto") == resolve_device("cuda") == CUDA
    assert gpu.trials == 1


def test_a_gpu_that_does_not_work(gpu):
    gpu.fault = "no kernel image is available"
    with pytest.warns(UserWarning, match="Using the CPU.*no kernel image"):
        assert resolve_device("auto") == CPU
    with pytest.raises(ValueError, match="'cuda' was asked for.*no kernel image"):
        TabPTMClassifier(device="cuda").fit(X, Y > 0)
    assert gpu.trials == 1


def test_the_trial_passes_on_a_device_that_works(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert runtime._gpu_fault.__wrapped__(CPU) is None


def test_a_gpu_gets_few_threads_and_a_clear_error():
    with threads(64, CUDA):
        assert runtime._this_thread.pool._max_workers == GPU_THREADS

    def exhaust(_):
        raise torch.cuda.OutOfMemoryError

    with pytest.raises(MemoryError, match="GPU ran out of memory.*device='cpu'"), threads(2, CUDA):
        parallel_map(exhaust, range(2))


def test_a_pickled_meta_representation_moves_to_the_cpu(monkeypatch):
    model, moves = MetaRepresentation().fit(X, Y), []
    described, model._device = model.transform(X), CUDA
    monkeypatch.setattr(
        features, "moved", lambda *given: moves.append(given[1]) or runtime.moved(*given)
    )
    opened = pickle.loads(pickle.dumps(model))
    assert moves == [CPU] and (opened._device, model._device) == (CPU, CUDA)
    assert_array_equal(opened.transform(X), described)
