"""Pre-training, fine-tuning and checkpoint files."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.datasets import load_diabetes, load_iris, load_wine

import tabptm
from tabptm import pretraining, tuned
from tabptm.corpus import add_table
from tabptm.estimators import checkpoints
from tabptm.estimators.checkpoints import load_checkpoint, save_checkpoint
from tabptm.models import VARIANTS
from tabptm.training import episodes

TINY = {"episodes": 18, "steps": 10, "n_jobs": 1, "progress": False}
NETWORKS = [(variant, task) for task, variants in VARIANTS.items() for variant in variants]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for load in [load_iris, load_wine, load_diabetes]:
        task = "regression" if load is load_diabetes else "classification"
        add_table(folder, load.__name__, *load(return_X_y=True, as_frame=True), task=task)
    return folder


@pytest.mark.parametrize(("variant", "task"), NETWORKS)
def test_a_pretrained_network_predicts(variant, task, corpus, tmp_path):
    path = tabptm.pretrain(corpus, tmp_path / "own.safetensors", variant=variant, task=task, **TINY)
    used = load_checkpoint(variant, task, path).corpus
    assert used["validation"] and not used["validation"].keys() & used["training"].keys()
    X, y = load_iris(return_X_y=True)
    kind = tabptm.TabPTMClassifier if task == "classification" else tabptm.TabPTMRegressor
    own, shipped = (kind(variant=variant, checkpoint=c).fit(X, y) for c in (path, None))
    method = "predict_proba" if task == "classification" else "predict"
    assert np.isfinite(getattr(own, method)(X)).all()
    assert not np.allclose(getattr(own, method)(X), getattr(shipped, method)(X))


def test_a_stopped_run_resumes_to_the_same_weights(corpus, tmp_path, monkeypatch):
    def run(name):
        path = tabptm.pretrain(corpus, tmp_path / name, variant="paper", **TINY)
        return load_checkpoint("paper", "classification", path)

    whole, measure, stages = run("whole"), pretraining._mean_loss, []

    def stop_once(*arguments):
        stages.append(1)
        if len(stages) == 5:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(pretraining, "_mean_loss", stop_once)
    with pytest.raises(KeyboardInterrupt):
        run("stopped")
    monkeypatch.setattr(episodes, "draw_episode", None)  # the episodes must come from the cache
    resumed = run("stopped")
    assert len(stages) == len(whole.recipe["validation_loss"]) + 1
    assert resumed.recipe == whole.recipe
    assert all(torch.equal(resumed.weights[name], whole.weights[name]) for name in whole.weights)


def test_finetuning_takes_text_labels_and_leaves_only_the_checkpoint(tmp_path):
    X, y = load_wine(return_X_y=True, as_frame=True)
    y = y.map({0: "a", 1: "b", 2: "c"})
    path = tabptm.finetune([(X, y)], tmp_path / "tuned.safetensors", task="classification", **TINY)
    assert list(tmp_path.iterdir()) == [path]
    assert (
        tabptm.TabPTMClassifier(checkpoint=path).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    )
    with pytest.raises(ValueError, match=r"\[\(X, y\)\]"):
        tabptm.finetune((X, y), path, task="classification")


def test_finetuning_reads_a_target_as_fit_does():
    X, y = load_diabetes(return_X_y=True)
    prices = [None, *(f"${value:.2f}" for value in y[1:])]
    table = episodes.source_table("prices", X, prices, "regression")
    assert np.array_equal(table.values[:, -1], y[1:])


def test_every_group_of_tuned_numbers_but_training_decides_a_version():
    groups = {each for each in vars(tuned).values() if isinstance(each, type)}
    in_versions = {group for each in tuned.GROUPS.values() for group in each}
    outside_the_network = {tuned.Copies, tuned.Support}
    assert (
        groups - in_versions
        == {tuned.Episodes, tuned.Situations, tuned.Training} | outside_the_network
    )


def test_a_bad_output_path_is_refused_before_the_work(corpus, tmp_path):
    with pytest.raises(ValueError, match="Cannot write"):
        tabptm.pretrain(corpus, tmp_path / "missing" / "own.safetensors")


def test_weights_for_another_representation_are_refused(tmp_path, monkeypatch):
    path = checkpoints.save_checkpoint(load_checkpoint("full", "regression"), tmp_path / "old")
    monkeypatch.setattr(tuned.Vectors, "ranks", tuned.Vectors.ranks[::-1])
    changed = tuned.representation_version("full")
    monkeypatch.setitem(checkpoints.REPRESENTATION_VERSIONS, "full", changed)
    for stale in (path, Path(tabptm.__file__).parent / "weights" / "full-regression.safetensors"):
        with pytest.raises(ValueError, match=f"computes version {changed}"):
            load_checkpoint("full", "regression", stale)


@pytest.mark.parametrize(("variant", "task"), NETWORKS)
def test_shipped_weights_come_from_the_default_recipe(variant, task):
    recipe = load_checkpoint(variant, task).recipe
    default = tuned.Training.recipes[variant.removesuffix("-transformer"), task]
    assert (recipe["episodes"], recipe["steps"], recipe["peak_rate"]) == default
    assert min(recipe["validation_loss"]) < recipe["validation_loss"][0]


def test_shipped_weights_are_small():
    files = (Path(tabptm.__file__).parent / "weights").iterdir()
    assert 0 < sum(file.stat().st_size for file in files) < 5_000_000


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(("variant", "version", "n_added"), [("full", 2, 7), ("paper", 1, 0)])
def test_a_checkpoint_of_the_first_release_opens(tmp_path, task, variant, version, n_added):
    shipped = load_checkpoint(variant, task)
    first = shipped.weights["body.0.weight"]
    kept = first.shape[1] - n_added
    weights = shipped.weights | {"body.0.weight": first[:, :kept].contiguous()}
    old = replace(shipped, weights=weights, n_features=shipped.n_features - n_added)
    path = save_checkpoint(old, tmp_path / "old.safetensors")
    with safetensors.safe_open(path, "pt") as file:
        record = json.loads(file.metadata()["tabptm"]) | {"representation_version": version}
    safetensors.torch.save_file(weights, path, {"tabptm": json.dumps(record)})

    opened = load_checkpoint(variant, task, path).weights["body.0.weight"]
    assert torch.equal(opened[:, :kept], first[:, :kept]) and not opened[:, kept:].any()
    kind = tabptm.TabPTMClassifier if task == "classification" else tabptm.TabPTMRegressor
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X[:, 0] > 0 if task == "classification" else X[:, 0]
    model = kind(variant=variant, checkpoint=path).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9
