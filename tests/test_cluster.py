"""On a real cluster of worker processes, results equal the local ones."""

import os
import socket
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

pytest.importorskip("distributed")

import dask.dataframe as dd
from distributed import Client, LocalCluster

from tabptm import TabPTMClassifier, TabPTMRegressor
from tabptm.cluster import predict_dask, predict_file_on, use_cluster
from tabptm.commands.cli import run
from tabptm.corpus import add_table
from tabptm.estimators.rehearsal import Examples
from tabptm.predictions import predict_frame
from tabptm.tables.files import read_table

N_PARTS = 12


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        with Client(cluster) as client:
            yield client


@pytest.fixture
def address(client):
    client.wait_for_workers(2, timeout=120)
    return client.scheduler.address


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """A table, also written to train.csv, and in parts to the folder new."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=240), "b": rng.choice(["x", "y"], 240)})
    table["label"] = np.where(table["a"] + rng.normal(size=240) > 0, "up", "down")
    table["n"] = np.arange(240)
    table[["a", "b", "label"]][::2].to_csv("train.csv", index=False)
    Path("new").mkdir()
    for part, piece in table.groupby(table["n"] // (240 // N_PARTS)):
        piece.to_parquet(f"new/part.{part}.parquet", index=False)
    return table


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result, expected, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize(
    "new", ["new", "train.csv", "new --threshold 0.3 --positive up --coverage 0.8 --unusualness"]
)
def test_command_line(address, rows, new):
    command = f"predict train.csv {new} -t label --keep a -o".split()
    assert run([*command, "local.csv"]) == 0
    assert run([*command, "cluster.csv", "--scheduler", address]) == 0
    assert_same(pd.read_csv("cluster.csv"), pd.read_csv("local.csv"))


@pytest.mark.parametrize("on_cluster", [True, False])
def test_dask_frame_with_empty_partitions(client, rows, on_cluster):
    model = TabPTMRegressor().fit(rows[["b", "label"]], rows["a"])
    frame = dd.from_pandas(rows, npartitions=4)
    lazy = predict_dask(model, frame[frame["n"] >= 100], keep=["n"])
    result = lazy.compute(scheduler=client if on_cluster else "threads")
    assert_same(result, predict_frame(model, rows[100:], keep=["n"]))


def test_dask_frame_with_sets_is_calibrated_once(rows, monkeypatch):
    model = TabPTMClassifier().fit(rows[["a", "b"]], rows["label"])
    asked = {"coverage": 0.8, "threshold": 0.3, "unusualness": True}
    expected, calls, rehearse = predict_frame(model, rows[100:], **asked), [], Examples.rehearse
    monkeypatch.setattr(Examples, "rehearse", lambda *given: calls.append(1) or rehearse(*given))

    frame = dd.from_pandas(rows, npartitions=6)
    lazy = predict_dask(model, frame[frame["n"] >= 100], **asked)
    pd.testing.assert_frame_equal(lazy.compute(scheduler="threads"), expected, atol=1e-4)
    assert len(calls) == 1


def watched_model(rows, folder, die):
    """A model that notes each process it arrives in, and may take one worker down with it."""
    home = os.getpid()

    class Watched(TabPTMClassifier):
        def __setstate__(self, state):
            super().__setstate__(state)
            if os.getpid() != home:
                with (folder / "arrivals").open("a") as log:
                    print(os.getpid(), file=log)

        def __copy__(self):
            return self

        def predict_proba(self, X):
            if die and os.getpid() != home and rows["a"][130] in X["a"].tolist():
                if not (folder / "died").exists():
                    (folder / "died").touch()
                    os._exit(1)
            return super().predict_proba(X)

    return Watched().fit(rows[["a", "b"]], rows["label"])


@pytest.mark.parametrize("die", [False, True], ids=["healthy", "worker killed"])
@pytest.mark.parametrize("source", ["folder", "frame"])
def test_model_travels_once_and_outlives_a_worker(client, address, rows, tmp_path, source, die):
    model = watched_model(rows, tmp_path, die)
    if source == "folder":
        assert predict_file_on(address, model, "new", "out.parquet", keep=["n"]) == len(rows)
        result = read_table("out.parquet")
    else:
        lazy = predict_dask(model, dd.from_pandas(rows, npartitions=N_PARTS), keep=["n"])
        result = lazy.compute(scheduler=client)

    assert_same(result, predict_frame(model, rows, keep=["n"]))
    assert (tmp_path / "died").exists() == die
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals))


def test_a_workers_error_is_one_line_and_leaves_nothing(client, address, rows, capsys):
    assert run(f"predict train.csv new -t label --keep id -o out.csv --scheduler {address}".split())
    assert "Error: there is no column 'id'" in capsys.readouterr().err
    assert not Path("out.csv").exists()
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any(name.startswith("tabptm") for names in plugins.values() for name in names)


def test_a_wrong_scheduler_is_reported_before_any_work(rows, capsys, monkeypatch):
    monkeypatch.setattr("tabptm.cluster._ANSWER_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert run(f"predict train.csv new -t label --scheduler {address}".split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "--scheduler" in line and f"no Dask scheduler answers at {address}" in line
    assert run("pretrain corpus --scheduler 127.0.0.1".split()) == 2
    assert "missing port" in capsys.readouterr().err


def test_joblib_work_goes_to_the_workers(client, address):
    def processes(scheduler):
        with use_cluster(scheduler):
            return set(joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(8)))

    assert processes(address) <= set(client.run(os.getpid).values())
    assert processes(None) == {os.getpid()}


@pytest.fixture
def corpus(rows):
    for i in range(6):
        table = rows.sample(120, random_state=i)
        add_table("corpus", f"t{i}", table[["a", "b", "n"]], table["label"], task="classification")
    return "corpus"


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_benchmark(client, address, corpus):
    command, before = (
        f"benchmark {corpus} --model tabptm --only t0 --only t1 -o".split(),
        tasks_run(client),
    )
    assert run([*command, "local.csv"]) == 0
    assert run([*command, "cluster.csv", "--scheduler", address]) == 0
    local, cluster = (
        pd.read_csv(name, index_col=["table", "seed"]).sort_index()[["error", "accuracy"]]
        for name in ["local.csv", "cluster.csv"]
    )
    assert_same(cluster, local)
    assert tasks_run(client) > before


def test_pretraining(client, address, corpus, rows):
    command, before = (
        f"pretrain {corpus} --variant paper --episodes 12 --steps 3".split(),
        tasks_run(client),
    )
    assert run([*command, "-o", "local.safetensors", "--cache", "c1", "--n-jobs", "1"]) == 0
    assert (
        run([*command, "-o", "cluster.safetensors", "--cache", "c2", "--scheduler", address]) == 0
    )
    X, y = rows[["a", "b"]], rows["label"]
    local, cluster = (
        TabPTMClassifier(variant="paper", checkpoint=f"{name}.safetensors")
        .fit(X, y)
        .predict_proba(X)
        for name in ["local", "cluster"]
    )
    np.testing.assert_allclose(cluster, local, atol=1e-4)
    assert tasks_run(client) > before
