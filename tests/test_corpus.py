import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from tabptm import corpus
from tabptm.corpus import add_table, fetch_corpus, list_tables, openml_suite, read_table

FEATURES = pd.DataFrame({"size": [1.0, 2.0, 3.0], "colour": ["red", "blue", "red"]})
METADATA = """task: regression
features:
  - name: size
    type: continuous
  - name: 1
    type: categorical
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a local web server for the test's folder."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


@pytest.fixture
def pmlb(tmp_path, monkeypatch, server):
    """A folder laid out as PMLB's repository, which stands in for it."""
    root = tmp_path / "pmlb"
    table = FEATURES.assign(**{"1": [4, 7, 4], "target": [0.5, 1.5, 2.5]})
    for name in ("toy", "_deprecated_old"):
        folder = write(root / "datasets" / name / "metadata.yaml", METADATA).parent
        table.to_csv(folder / f"{name}.tsv.gz", sep="\t", index=False)
    write(root / "datasets/broken/metadata.yaml", "task: [")
    monkeypatch.setattr(corpus, "PMLB_URL", f"{server}/pmlb")
    return root


@pytest.fixture
def openml(tmp_path, monkeypatch, server):
    """Files that answer as OpenML's API does, for one suite of one table."""
    root = tmp_path / "openml"
    root.mkdir()
    columns = {"id": [1, 2, 3], "size": [1.5, 2.5, 3.5], "class": ["9% up", "0% up", "9% up"]}
    pd.DataFrame(columns).to_parquet(root / "toy.pq")
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {"index": "0", "name": "size", "data_type": "numeric", "is_target": "false", **flags},
        {"index": "1", "name": "class", "data_type": "nominal", "is_target": "true", **flags},
        {"name": "id", "data_type": "numeric", "is_target": "false", **flags, "is_ignore": "true"},
    ]
    description = {"id": "31", "name": "toy", "parquet_url": f"{server}/openml/toy.pq"}
    replies = {
        "study/toys": {"study": {"data": {"data_id": "31"}}},
        "data/list/data_name/toy/limit/2/status/active": {"data": {"dataset": [{"did": 31}]}},
        "data/31": {"data_set_description": description},
        "data/features/31": {"data_features": {"feature": features}},
    }
    for path, reply in replies.items():
        write(root / path, json.dumps(reply))
    monkeypatch.setattr(corpus, "OPENML_URL", f"{server}/openml")


def test_pmlb_tables_are_fetched_once(pmlb, tmp_path):
    folder = fetch_corpus("pmlb", ["toy"], tmp_path / "corpus")
    (pmlb / "datasets/toy/toy.tsv.gz").unlink()
    [info] = list_tables(fetch_corpus("pmlb", ["toy"], folder))
    X, y = read_table(info)
    assert info.task == "regression" and "PMLB" in info.origin
    assert X.iloc[:, :2].equals(FEATURES) and y.tolist() == [0.5, 1.5, 2.5]
    assert X["1"].dtype == "category"


@pytest.mark.parametrize(("name", "error"), [("broken", ValueError), ("lost", OSError)])
def test_a_bad_table_is_named_and_stops_no_other(pmlb, tmp_path, name, error):
    with pytest.raises(error, match=f"'{name}'"):
        fetch_corpus("pmlb", ["toy", name, "old"], tmp_path / "corpus")
    assert [info.name for info in list_tables(tmp_path / "corpus")] == ["toy", "old"]


def test_openml_by_name_and_by_suite(openml, tmp_path):
    tables = list_tables(
        fetch_corpus("openml", ["toy", *openml_suite("toys")], tmp_path / "corpus")
    )
    assert [(t.name, t.task) for t in tables] == [
        ("toy", "classification"),
        ("31", "classification"),
    ]
    X, y = read_table(tables[1])
    assert X.to_dict("list") == {"size": [1.5, 2.5, 3.5]} and y.tolist() == [1, 0, 1]
    with pytest.raises(OSError, match="suite 'other'"):
        openml_suite("other")


def test_a_suite_is_named_or_given_as_its_subfolder(tmp_path):
    write(tmp_path / "manifest.csv", "name,task,suite\na,classification,one\nb,regression,two\n")
    write(tmp_path / "one/a.csv", "x,target\n1,yes\n2,\n3,None\n")
    write(tmp_path / "two/b.csv", "x,target\n1,2\n")
    assert len(list_tables(tmp_path)) == 2
    [info] = list_tables(tmp_path / "one")
    assert [info] == list_tables(tmp_path, "one") and info.family == "a"
    X, y = read_table(info)
    assert X["x"].tolist() == [1, 3] and y.tolist() == [1, 0]


def test_a_csv_is_read_as_on_the_command_line(tmp_path):
    write(tmp_path / "manifest.csv", "name,task\na,regression\n")
    write(tmp_path / "a.csv", "x;city;target\n1,5;Rome;$3.00\n2,5;?;$4.50\n?;Oslo;$6.00\n")
    X, y = read_table(*list_tables(tmp_path))
    assert X["x"].dropna().tolist() == [1.5, 2.5] and y.tolist() == [3, 4.5, 6]
    assert X["city"].dropna().tolist() == ["Rome", "Oslo"]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("name\na\n", "no column 'task'"),
        ("name,task\na,ranking\n", "'ranking'"),
        ("name,task\na,regression\na,regression\n", "more than once"),
        ("name,task\nb,regression\n", "no such table"),
        ("name,task\n", "lists no tables"),
    ],
)
def test_a_bad_manifest_is_explained(tmp_path, manifest, message):
    write(tmp_path / "a.csv", "x,target\n1,2\n")
    write(tmp_path / "manifest.csv", manifest)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        list_tables(tmp_path)


@pytest.mark.parametrize("name", ["listed", "unlisted", "../outside"])
def test_adding_a_table_overwrites_nothing(tmp_path, name):
    add_table(tmp_path, "listed", FEATURES, [1, 2, 3], task="regression")
    write(tmp_path / "unlisted.parquet", "someone's file")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match="already|plain file name"):
        add_table(tmp_path, name, FEATURES, [4, 5, 6], task="regression")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_feature_called_target_is_kept(tmp_path):
    add_table(tmp_path, "toy", FEATURES.assign(target=9), [1, 2, 3], task="regression")
    X, y = read_table(*list_tables(tmp_path))
    assert X["target_feature"].tolist() == [9, 9, 9] and y.tolist() == [1, 2, 3]


def test_a_plain_folder_is_told_how_to_become_a_corpus(tmp_path):
    write(tmp_path / "churn.csv", "x,left\n1,yes\n2,no\n")
    with pytest.raises(FileNotFoundError, match="to 'target'.*'name,task'.*'churn,classification'"):
        list_tables(tmp_path)
    write(tmp_path / "manifest.csv", "name,task\nchurn,classification\n")
    with pytest.raises(ValueError, match="churn.csv has no column 'target'; give that name"):
        read_table(*list_tables(tmp_path))
