"""`tabptm.evaluate` tells the truth about new rows, and its report keeps users' text as text."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, precision_score, recall_score

import tabptm
from tabptm import TabPTMClassifier, TabPTMRegressor, evaluate
from tabptm.commands.holdouts import Role, Rows, cut
from tabptm.tables.values import Table

LIKE, GROUPS, LATER, TEST = "rows like these", "new groups", "later dates", "the test rows"


class Page(HTMLParser):
    """A page's tags, its text, and the text of its plots."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.drawn = set(), "", []
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {"href", "onerror"} & dict(attributes).keys()
        if source := dict(attributes).get("src"):
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.drawn += [text.strip() for text in ElementTree.fromstring(svg).itertext()]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path):
    def report(evaluation):
        evaluation.write_report(tmp_path / "report.html")
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return report


def ours(evaluation, score, held_out):
    return evaluation.scores.loc[score, (held_out, "TabPTM")]


@pytest.fixture(scope="module")
def visits():
    """Five visits of each of 200 patients, whose labels are drawn at random."""
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    X = pd.DataFrame(
        {
            "patient": [f"p{number}" for number in patient],
            "height": rng.normal(170, 10, 200)[patient],
            "pulse": rng.normal(70, 8, 1000),
        }
    )
    return X, pd.Series(rng.choice(["no", "yes"], 200)[patient], name="sick")


@pytest.fixture(scope="module")
def customers():
    """Four columns share the work of saying who leaves."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 4)), columns=[*"abcd"])
    leaves = X.sum(axis=1) * 0.7 + rng.logistic(size=900) > 1.5
    return X, pd.Series(np.where(leaves, "left", "stayed"), name="churn")


@pytest.mark.parametrize("as_array", [False, True])
def test_declared_groups_show_no_skill_in_random_patients(visits, report, as_array):
    X, y = visits
    evaluation = evaluate(X, y, groups=X["patient"].to_numpy() if as_array else "patient")
    assert evaluation.scores.columns.unique(0).tolist() == [GROUPS]
    assert abs(ours(evaluation, "ROC AUC", GROUPS) - 0.5) < 0.1
    assert evaluation.scores.loc["ROC AUC", (GROUPS, "constant")] == 0.5
    assert "no better than a guess" in evaluation.summary and not evaluation.leaks
    assert "Errors by group" in report(evaluation).text


def test_the_default_shows_more_than_the_flattering_score(visits, report):
    evaluation = evaluate(*visits)
    assert ours(evaluation, "ROC AUC", LIKE) > 0.95
    assert abs(ours(evaluation, "ROC AUC", GROUPS) - 0.5) < 0.1
    assert evaluation.held_out == GROUPS
    for text in (str(evaluation), Page(evaluation._repr_html_()).text, report(evaluation).text):
        assert f"For {LIKE}" in text and f"For {GROUPS}" in text


def test_groups_that_the_model_misses_are_still_held_out(visits, monkeypatch):
    monkeypatch.setattr(TabPTMClassifier, "found_", {})
    X, y = visits
    evaluation = evaluate(X.drop(columns="height"), y, n_folds=3)
    assert abs(ours(evaluation, "ROC AUC", GROUPS) - 0.5) < 0.1


def test_the_default_shows_that_the_future_is_harder(report):
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=600)
    X = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "volume": rng.normal(size=600)})
    X.loc[5, "day"] = None
    evaluation = evaluate(X, 100 + rng.normal(size=600).cumsum())
    assert ours(evaluation, "RMSE", LATER) > 2 * ours(evaluation, "RMSE", LIKE)
    assert evaluation.held_out == LATER and evaluation.predictions.index.min() > 250
    assert "Errors over time" in report(evaluation).text


def test_folds_hold_out_new_groups_at_later_dates():
    patient, time = np.tile(np.arange(40), 4), np.arange(160.0) // 4
    rows = Rows(pd.DataFrame({"time": time}), Table(time[:, None]), time)

    def folds(**roles):
        roles = {key: Role(key, pd.Series(values), values) for key, values in roles.items()}
        return cut(rows, roles, n_classes=0, n_folds=4, seed=0).folds

    assert len(both := folds(groups=patient, time=time)) == 4
    for seen, held in both:
        assert time[seen].max() < time[held].min() and not {*patient[seen]} & {*patient[held]}
    assert folds(time=time % 2) == folds(groups=patient % 2) == []


@pytest.mark.parametrize("oversampled", [False, True], ids=["twice", "oversampled"])
def test_copies_stay_in_one_fold(oversampled):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 4)), rng.random(400) < 0.3
    rows = np.r_[:400, np.flatnonzero(y).repeat(2)] if oversampled else np.r_[:400, :400]
    X = pd.DataFrame(X[rows], columns=[*"abcd"]).assign(row_id=np.arange(len(rows)))
    assert ours(evaluate(X, y[rows], n_folds=3), "ROC AUC", LIKE) < 0.62


def test_repeats_among_few_answers_are_not_held_out_together():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(300, 2))
    assert ours(evaluate(X, X[:, 0] ^ X[:, 1], n_folds=2), "accuracy", LIKE) == 1


def test_a_test_table_is_scored_as_one_fit_predicts_it(customers):
    X, y = customers
    evaluation = evaluate(X[:600], y[:600], test=(X[600:].iloc[:, ::-1].assign(extra=1), y[600:]))
    chances = TabPTMClassifier().fit(X[:600], y[:600]).predict_proba(X[600:])[:, 0]
    left, alarms = y[600:] == "left", chances >= 0.5

    np.testing.assert_allclose(evaluation.predictions["probability_left"], chances)
    assert evaluation.predictions["actual"].to_dict() == y[600:].to_dict()
    assert ours(evaluation, "average precision", TEST) == average_precision_score(left, chances)
    recall, precision = recall_score(left, alarms), precision_score(left, alarms)
    assert evaluation.thresholds.loc[0.5].tolist() == [alarms.mean(), recall, precision]
    assert f"finds {recall:.0%} of the 'left' rows, and {1 - precision:.0%}" in evaluation.summary
    assert "copies" not in evaluation.summary


def test_a_test_table_with_copies_and_a_new_class(customers, report):
    X, y = customers
    y_test = y[250:400].mask(y.index[250:400] == 399, "died")
    evaluation = evaluate(X[:300], y[:300], test=(X[250:400], y_test))
    assert "50 of the 150 test rows are copies" in report(evaluation).text
    assert (evaluation.predictions["probability_died"] == 0).all()


def test_baselines_are_held_out_too():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    y = 20 + 3 * x[:, 0] + rng.normal(size=400) + 20 * (np.arange(400) >= 200)
    scores = evaluate(x[:200], y[:200], test=(x[200:], y[200:])).scores[TEST]
    assert scores.loc["predicted / actual", "constant"] == pytest.approx(
        y[:200].sum() / y[200:].sum()
    )
    assert (scores.loc["R2"] < 0).all() and (scores.loc["interval coverage"] < 0.05).all()


def test_the_linear_model_finds_lines_and_levels_but_not_curves():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-2, 2, 400), "kind": rng.choice([*"abc"], 400)})
    straight = X["x"] + 2 * (X["kind"] == "b") + rng.normal(0, 0.1, 400)
    assert evaluate(X, straight, n_folds=2).scores.loc["R2", (LIKE, "linear")] > 0.98
    curved = evaluate(X, X["x"] ** 2 - 1, n_folds=2).scores[LIKE]
    assert curved.loc["R2", "linear"] < 0.1 and curved.loc["R2", "TabPTM"] > 0.9
    assert "predicted / actual" not in curved.index  # its gains and losses cancel


def test_a_planted_leak_ranks_first_and_is_flagged(customers, report):
    X, y = customers
    honest = evaluate(X, y, n_folds=3)
    assert not honest.leaks and "leak" not in report(honest).text

    called = (y == "left") & (np.random.default_rng(1).random(len(y)) < 0.5)
    leaky = evaluate(X.assign(exit_call=np.where(called, "made", None)), y, n_folds=3)
    assert leaky.importances.index[0] == "exit_call" and leaky.leaks == ["exit_call"]
    assert leaky.importances.sum() == pytest.approx(1)
    assert (
        "'exit_call' does most" in leaky.summary and "exit_call may be a leak" in report(leaky).text
    )


def test_the_positive_class_is_the_rarer_unless_named(customers):
    X, y = customers
    assert "of the 'left' rows" in evaluate(X[:200], y[:200], n_folds=2).summary
    named = evaluate(X[:200], y[:200], n_folds=2, positive="stayed")
    assert "of the 'stayed' rows" in named.summary


@pytest.mark.parametrize("n_classes", [2, 3, 0])
def test_users_text_stays_text(report, n_classes):
    rng, tag = np.random.default_rng(0), "<script>alert(1)</script>"
    names = [f"{tag}{{{{ 7 * 7 }}}}", '"><img src=x onerror=a>', "<b>$\\when{$\x1b"]
    levels = np.array(["<i>$\\a{$", "_東京&amp;\x07", "<u>$x^$"])
    level, group = rng.integers(n_classes or 3, size=240), rng.integers(12, size=240)
    columns = [levels[level], [f"<a>$\\g{{{g}$" for g in group], np.arange(240) // 4]
    X = pd.DataFrame(dict(zip(names, columns, strict=True)))
    y = pd.Series(levels[level] if n_classes else level + rng.normal(0, 0.1, 240), name=tag)
    evaluation = evaluate(X, y, groups=names[1], time=names[2], n_folds=3, source=f"{tag}.csv")

    page, cell = report(evaluation), Page(evaluation._repr_html_())
    for shown in (page, cell):
        assert not shown.tags & {"script", "b", "i", "u", "a"}
        assert all(text in shown.text for text in (*names[:2], f"{tag}.csv"))
    assert levels[0] in page.drawn and any(text.startswith("<a>$\\g{") for text in page.drawn)
    assert "mathjax_ignore" in evaluation._repr_html_()
    assert not re.search("[\x07\x1b]", str(evaluation) + page.text)


@pytest.mark.parametrize("y", [[0, 1, 0, 1], ["a", "b", "c", "a", "a"], [0.5, 1.5, 4.0]], ids=str)
def test_a_tiny_table_without_names(report, y):
    evaluation = evaluate(np.arange(2.0 * len(y)).reshape(-1, 2), y)
    assert evaluation.predictions["actual"].tolist() == y
    assert np.isfinite(evaluation.scores).all(axis=None)
    assert "How the columns were read" in report(evaluation).text


def test_the_model_and_the_table_are_left_as_they_were():
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=60).strftime("%d/%m/%Y")
    X = pd.DataFrame({"day": days, "x": rng.normal(size=60)}, index=["same"] * 60)
    before, model = X.copy(), TabPTMRegressor()
    evaluation = evaluate(X, rng.integers(5, size=60), model=model, n_folds=2)
    assert "RMSE" in evaluation.scores.index and not hasattr(model, "schema_")
    pd.testing.assert_frame_equal(X, before)
    assert "evaluate" in tabptm.__all__


X8, Y8 = pd.DataFrame({"x": np.arange(8.0), "site": [*"aaaabbbb"]}), [*"nynynyny"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": ["n"] * 8}, "same target"),
        ({"y": Y8[:7]}, "8 rows, but y has 7"),
        ({"n_folds": 1}, "at least 2"),
        ({"coverage": 90}, "such as 0.9"),
        ({"model": Ridge()}, "must be a TabPTMClassifier"),
        ({"groups": "ward"}, "not a column"),
        ({"groups": "site"}, "too few groups"),
        ({"time": "x", "y": [*"nynnnnnn"]}, "held-out row has the same target"),
        ({"test": X8}, "must be a pair"),
        ({"test": (X8[["x"]], Y8)}, "no column 'site'"),
        ({"test": (X8, [0, 1] * 4)}, "have none of them"),
        ({"positive": "maybe"}, "no class 'maybe'"),
        ({"positive": "a", "y": [*"abcabcab"]}, "needs two classes"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"X": X8, "y": Y8} | options)
