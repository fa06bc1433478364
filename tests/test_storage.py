"""Saving and loading: identical predictions, no code, and files from other releases."""

import datetime
import io
import json
import os
import pickle
import shutil
import stat
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import tabptm
from tabptm import TabPTMClassifier, TabPTMRegressor
from tabptm.compute.atomic import atomic_write
from tabptm.estimators.storage import is_model_file, read_model
from tabptm.views import fit_kernel_view

# Written by release 0.1.0 from `orders()`. Never regenerate it: it stands for users' old files.
FIXTURE = Path(__file__).parent / "fixtures" / "orders-0.1.0.tabptm"


def orders(n=60):
    i = np.arange(n)
    X = pd.DataFrame(
        {
            "price": [f"{k * 7 % 23},5" for k in i],
            "shop": i % 3,
            "city": [["Paris", "Rome", None, "Oslo"][k % 4] for k in i],
            "day": pd.date_range("2024-01-01", periods=n, tz="Europe/Paris"),
            "note": [f"parcel {k % 7} of batch {k % 11}" for k in i],
        },
        index=[f"order {k}" for k in i],
    )
    return X, np.where(i * 7 % 23 > 11, "dear", "cheap")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tabptm"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit_header(path, **changes):
    rewrite(path, "tabptm.json", lambda text: json.dumps(json.loads(text) | changes))


@pytest.mark.parametrize("variant", ["full", "paper", "paper-transformer"])
def test_a_classifier_comes_back_identical(variant, path):
    X, y = orders()
    options = {"categorical_features": ["shop"], "class_weight": {"dear": 2}, "variant": variant}
    model = TabPTMClassifier(**options).fit(X, y, sample_weight=np.arange(60) % 4)
    model.save(path)
    loaded = tabptm.load(path)
    assert is_model_file(path) and loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert repr(loaded.explain(X[:1])) == repr(model.explain(X[:1]))
    more = [each.partial_fit(X[:9], y[:9]).predict_proba(X) for each in (loaded, model)]
    assert_array_equal(*more)


@pytest.mark.parametrize(("variant", "n_rows"), [("full", 60), ("paper", 60), ("full", 6000)])
def test_a_regressor_comes_back_identical(variant, n_rows, path):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    model = TabPTMRegressor(variant=variant).fit(X, X[:, 0] * X[:, 1])
    model.save(path)
    loaded = tabptm.load(path, device="cpu")
    assert_array_equal(loaded.predict(X[:50]), model.predict(X[:50]))
    assert_array_equal(loaded.predict_interval(X[:50]), model.predict_interval(X[:50]))


def test_another_release_fits_again_from_any_dtypes(path):
    X, y = orders()
    X = X.assign(
        mixed=[1.234, "2,5", None] * 20,
        nested=[[1], {"a": 2}] * 30,
        bins=pd.cut(np.arange(60), 3),
        codes=pd.Categorical([3, 5, None] * 20),
        nullable=pd.array([1, None, 3] * 20),
        sparse=pd.arrays.SparseArray([0, 0, 1.5] * 20),
        month=pd.period_range("2020-01", periods=60, freq="M"),
        clock=[datetime.time(k % 24) for k in range(60)],
        half=np.arange(60, dtype=np.float16),
    )
    model = TabPTMClassifier(categorical_features=X.columns[1:2]).fit(X, y == "dear")
    model.save(path)
    edit_header(path, stamp=None)
    rewrite(path, "state.json", lambda _: b"a layout that this release does not know")
    with pytest.warns(UserWarning, match="fitted again"):
        loaded = tabptm.load(path)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.classes_.dtype == bool


@pytest.mark.filterwarnings("ignore:.*fitted again")
def test_the_first_releases_file_still_opens():
    model, (X, y) = tabptm.load(FIXTURE), orders(120)
    assert model.categorical_features == ["shop"] and model.classes_.tolist() == ["cheap", "dear"]
    assert model.schema_.kinds == ["number", "category", "category", "date", "text"]
    assert model.score(X[60:], y[60:]) > 0.85


def test_the_first_releases_date_orders_are_kept():
    path = FIXTURE.with_name("dates-0.1.0.tabptm")  # also written by 0.1.0; never regenerate it
    assert read_model(path).rows.day_first == {0: True, 2: False}
    with pytest.warns(UserWarning, match="fitted again"):
        model = tabptm.load(path)
    row = pd.DataFrame({"sent": ["02/03/2024"], "size": [3], "due": ["04/01/2024"]})
    assert model.predict(row) == pytest.approx(15, abs=2)  # that release gave 15.11


def test_saved_state_names_no_module(path):
    TabPTMClassifier().fit(*orders()).save(path)
    with zipfile.ZipFile(path) as archive:
        state = archive.read("state.json").decode()
    assert '"kernel_view"' in state and "tabptm." not in state


def test_fitting_again_keeps_the_date_order(path, monkeypatch):
    X = pd.DataFrame({"day": [f"{k % 9 + 1}/3/2024" for k in range(40)]})
    with monkeypatch.context() as lenient_release:
        lenient_release.setattr("tabptm.tables.quantities.date_order", lambda texts: True)
        model = TabPTMRegressor().fit(X, np.arange(40) % 9)
    model.save(path)
    edit_header(path, stamp=None)
    with pytest.warns(UserWarning, match="fitted again"):
        assert_array_equal(tabptm.load(path).predict(X), model.predict(X))


def test_a_model_outlives_its_checkpoint(path, tmp_path):
    X, y = orders()
    shipped = Path(tabptm.__file__).parent / "weights" / "full-classification.safetensors"
    own = Path(shutil.copy(shipped, tmp_path))
    model = TabPTMClassifier(checkpoint=own).fit(X, y)
    model.save(path)
    own.unlink()
    assert_array_equal(tabptm.load(path).predict_proba(X), model.predict_proba(X))
    edit_header(path, stamp=None)
    with pytest.warns(UserWarning, match="now uses the shipped weights"):
        assert tabptm.load(path).checkpoint is None


def test_a_model_from_a_gpu_opens_on_a_cpu(path):
    X, y = orders()
    model = TabPTMClassifier().fit(X, y).set_params(device="cuda:7")
    model.save(path)
    assert tabptm.load(path).device == "auto"
    assert_array_equal(tabptm.load(path, device="cpu").predict_proba(X), model.predict_proba(X))


def test_files_that_cannot_be_loaded(path):
    TabPTMClassifier().fit(*orders()).save(path)
    good = path.read_bytes()
    at = good.index(b"rows.arrow") + 100
    for content in [b"", good[:-50], good[:at] + b"damage" + good[at + 6 :], pickle.dumps([1])]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a saved tabptm model, or is damaged"):
            tabptm.load(path)
    assert not is_model_file(path) and not is_model_file(path.parent)
    path.write_bytes(good)
    edit_header(path, format=3)
    with pytest.raises(ValueError, match="newer release"):
        tabptm.load(path)


def test_loading_builds_only_listed_classes_and_never_unpickles(path):
    model = TabPTMClassifier().fit(*orders())
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    for member, content, message in [
        ("state.json", b'{"fractions.Fraction": {"dict": []}}', "damaged"),
        ("arrays/0.npy", pickled.getvalue(), "allow_pickle"),
    ]:
        model.save(path)
        rewrite(path, member, lambda _, content=content: content)
        with pytest.raises(ValueError, match=message):
            tabptm.load(path)


def own_view(problem):
    return fit_kernel_view(problem, p=2)


def test_a_model_that_holds_code_is_not_saved(path):
    model = TabPTMClassifier(extra_views=[own_view]).fit(*orders())
    with pytest.raises(TypeError, match="stores data, never code"):
        model.save(path)
    assert not path.exists()


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    model = TabPTMClassifier().fit(*orders())
    model.save(path)
    before = path.read_bytes()

    def disk_full(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


PEOPLE = [f"p{i:02}@example.org" for i in range(60)]


@pytest.mark.parametrize(
    "dtype",
    [
        *("category", "string", object),
        *map(pd.ArrowDtype, [pa.dictionary(pa.int8(), pa.string()), pa.large_string()]),
    ],
    ids=str,
)
@pytest.mark.parametrize("left_out", ["by slicing", "by weight"])
def test_nothing_is_saved_of_rows_that_were_not_fitted(dtype, left_out, path):
    people = pd.Series(PEOPLE, dtype=dtype)
    X = pd.DataFrame({"email": people, "n": np.arange(60) % 7}).set_axis(
        pd.CategoricalIndex(PEOPLE)
    )
    y = np.arange(60) + 0.123
    rows, weights = (slice(40), None) if left_out == "by slicing" else (slice(60), y < 40)
    model = TabPTMRegressor(categorical_features=["email"])
    model.fit(X[rows], y[rows], weights, groups=people[rows]).save(path)
    with zipfile.ZipFile(path) as archive:
        saved = b"".join(map(archive.read, archive.namelist()))
    assert [name for name in PEOPLE if name.encode() in saved] == PEOPLE[:40]
    assert y[39].tobytes() in saved and y[40].tobytes() not in saved
    assert_array_equal(tabptm.load(path).kneighbors(X[:3])[1], model.kneighbors(X[:3])[1])


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640, None])
def test_the_temporary_file_is_no_more_readable_than_its_target(mode, path):
    if mode:
        path.touch()
        path.chmod(mode)
    with atomic_write(path) as temporary:
        temporary.write_text("rows")
        while_writing = stat.S_IMODE(temporary.stat().st_mode)
    in_the_end = stat.S_IMODE(path.stat().st_mode)
    assert not while_writing & ~in_the_end and mode in (in_the_end, None)


def test_parameters_set_after_fitting_change_no_saved_prediction(path):
    X, y = orders()
    weights = {"dear": 3}
    model = TabPTMClassifier(class_weight=weights).fit(X, y)
    weights["dear"] = 50
    model.set_params(variant="paper", categorical_features=["shop"]).save(path)
    assert_array_equal(tabptm.load(path).predict_proba(X), model.predict_proba(X))


def test_damage_anywhere_is_an_error_or_harmless(path):
    X, y = orders(20)
    model = TabPTMClassifier(variant="paper").fit(X, y)
    model.save(path)
    good, expected, n_refused = path.read_bytes(), model.predict_proba(X), 0
    # The zip's headers, at either end, have no checksum.
    for at in [*range(0, 60, 2), *range(60, len(good), len(good) // 20), *range(-150, 0, 2)]:
        damaged = bytearray(good)
        damaged[at] ^= 0x5D
        path.write_bytes(damaged)
        try:
            assert_array_equal(tabptm.load(path).predict_proba(X), expected)
        except ValueError as error:
            assert "is damaged" in str(error) and "\n" not in str(error)
            n_refused += 1
    assert n_refused > 40


def test_a_string_dtype_target_comes_back(path):
    X, y = orders()
    model = TabPTMClassifier().fit(X, y.astype(np.dtypes.StringDType()))
    model.save(path)
    assert_array_equal(tabptm.load(path).predict(X), model.predict(X), strict=True)


def test_units_and_vectors_are_read_alike_after_fitting_again(path):
    i = np.arange(40)
    X = pd.DataFrame(
        {
            "weight": [f"{k * 7 % 23},5 kg" for k in i],
            "point": [np.array([k % 5, k / 3]) for k in i],
            "pair": [(k % 3, k % 4) for k in range(40)],
            "tags": [["red", "big", "old"][: k % 4] for k in i],
            "span": pd.to_timedelta(i % 9 * 7, "h"),
        }
    )
    model = TabPTMRegressor().fit(X, i * 7 % 23 + i % 5)
    model.save(path)
    assert_array_equal(tabptm.load(path).predict(X), model.predict(X))
    edit_header(path, stamp=None)
    with pytest.warns(UserWarning, match="fitted again"):
        assert_array_equal(tabptm.load(path).predict(X), model.predict(X))
