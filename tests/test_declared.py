"""Declared groups and time: in `fit`, batches, scikit-learn's routing, files and commands."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tabptm
from tabptm import TabPTMClassifier, TabPTMRegressor
from tabptm.commands.cli import run
from tabptm.estimators import estimator

rng = np.random.default_rng(0)
PATIENT = np.tile(np.arange(40), 4)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=40).repeat(4))
X = pd.DataFrame(
    {
        "patient": [f"p{number}" for number in PATIENT],
        "day": DAYS.dt.strftime("%d/%m/%Y"),
        "height": rng.normal(size=40)[PATIENT],
        "dose": rng.normal(size=160),
    }
)
SICK = rng.permutation(40)[PATIENT] % 2  # random for each patient
y = X.dose.to_numpy() + SICK


@pytest.fixture
def hints(monkeypatch):
    """The hints that each fit was given."""
    seen, fit_predictor = [], estimator.fit_predictor

    def recording(*arguments, **options):
        seen.append(options["hints"])
        return fit_predictor(*arguments, **options)

    monkeypatch.setattr(estimator, "fit_predictor", recording)
    return seen


@pytest.mark.parametrize(
    ("groups", "time"),
    [
        ("patient", "day"),
        (PATIENT, DAYS),
        ([(number, "a") for number in PATIENT], X.day.tolist()),
        (X[["patient"]], DAYS.dt.tz_localize("UTC").set_axis(range(160, 0, -1))),
        (pl.Series(PATIENT), np.arange(160) // 4 + 19723),
    ],
    ids=range(5),
)
def test_names_and_arrays_say_the_same(hints, groups, time):
    model = TabPTMRegressor().fit(X, y, groups=groups, time=time)
    assert_array_equal(hints[0].groups, PATIENT)
    assert_array_equal(hints[0].time, np.arange(160) // 4 + 19723)
    assert model.schema_.kinds[:2] == ["category", "date"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"groups": PATIENT[:9]}, "groups has shape .9,., but X has 160 rows"),
        ({"groups": ["patient", "day"]}, "one column's name"),
        ({"time": "date"}, "time='date' is not a column"),
        ({"groups": [None, *PATIENT[1:]]}, "groups is missing in 1 of 160"),
        ({"time": DAYS.shift()}, "time is missing"),
        ({"time": "patient"}, "all dates or all numbers, but holds 'p0'"),
        ({"time": ["01/02/2024", "01/03/2024"] * 80}, "time: .* the day or the month"),
        ({"groups": ["a"] * 160}, "groups is the same in every row"),
        ({"time": ["2024-01-01"] * 160}, "time is the same in every row"),
        ({"groups": PATIENT, "sample_weight": PATIENT == 0}, "groups is the same in every row"),
    ],
)
def test_bad_declarations_are_named(declared, message):
    with pytest.raises(ValueError, match=message):
        TabPTMRegressor().fit(X, y, **declared)


def test_batches_give_the_model_of_one_fit():
    whole = TabPTMClassifier().fit(X, SICK, groups="patient", time=DAYS)
    model = TabPTMClassifier().partial_fit(X[:80], SICK[:80], groups="patient", time=DAYS[:80])
    for declared, message in [
        ({}, "time was an array for the earlier rows, but is not given"),
        ({"time": DAYS[80:], "groups": "day"}, "the column 'patient' .* the column 'day'"),
        ({"time": np.arange(80)}, "all dates or all numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(X[80:], SICK[80:], **declared)
    model.partial_fit(X[80:], SICK[80:], time=X.day[80:])
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    with pytest.raises(ValueError, match="groups was not given"):
        TabPTMRegressor().fit(X, y).partial_fit(X, y, groups="patient")


def test_metadata_routing(hints):
    pipeline = make_pipeline(FunctionTransformer(), TabPTMRegressor())
    with sklearn.config_context(enable_metadata_routing=True):
        for model in (TabPTMRegressor(), pipeline):
            params = {"groups": PATIENT, "time": "day"}
            cross_validate(model, X, y, cv=GroupKFold(2), params=params, error_score="raise")
        TabPTMClassifier().set_fit_request(groups=False).set_partial_fit_request(time="when")
    pipeline.fit(X, y, tabptmregressor__groups="patient", tabptmregressor__time=DAYS)
    assert [(len(set(h.groups)), len(h.time)) for h in hints] == [(20, 80)] * 4 + [(40, 160)]


@pytest.mark.parametrize(
    "declared", [{}, {"groups": "patient", "time": X.day}, {"groups": PATIENT, "time": "day"}]
)
def test_a_saved_model_keeps_them_when_fitted_again(tmp_path, monkeypatch, declared):
    model, path = TabPTMRegressor().fit(X, y, **declared), tmp_path / "model.tabptm"
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("tabptm.json"))["format"] == (2 if declared else 1)
    assert_array_equal(tabptm.load(path).predict(X), model.predict(X))
    monkeypatch.setattr("tabptm.estimators.storage.__version__", "99")
    with pytest.warns(UserWarning, match="fitted again"):
        assert_array_equal(tabptm.load(path).predict(X), model.predict(X))


def test_commands(tmp_path, monkeypatch, capsys, hints):
    monkeypatch.chdir(tmp_path)
    X.assign(sick=SICK).to_csv("t.csv", index=False)

    def output(line, status=0):
        assert run(line.split()) == status
        return capsys.readouterr()

    scores = output("evaluate t.csv -t sick --groups Patient --ignore patient").out
    assert "5 folds of whole groups ('patient')" in scores
    assert float(scores.split("ROC AUC")[1].split()[0]) < 0.7
    assert (
        "forward in time ('day')" in output("evaluate t.csv -t sick --time day --report r.html").out
    )
    assert "forward in time" in Path("r.html").read_text()
    assert [(h.groups is None, h.time is None) for h in hints[4:6]] == [
        (False, True),
        (True, False),
    ]

    output("fit t.csv -t sick --groups patient --time day -o m.tabptm")
    direct = output("predict t.csv t.csv -t sick --groups patient --time day").out
    assert output("predict m.tabptm t.csv").out == direct
    assert_allclose(hints[-1].groups, PATIENT)
    assert "fitted already" in output("predict m.tabptm t.csv --time day", 1).err
    assert "nearest are 'day'" in output("evaluate t.csv -t sick --time dya", 1).err
    assert "cannot also be" in output("evaluate t.csv -t sick --groups sick", 1).err
