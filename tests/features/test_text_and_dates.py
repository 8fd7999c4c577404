"""Columns of free text, tags and dates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from aug_mae import AugMAEError
from aug_mae.features.columns.table import ColumnSchema
from aug_mae.io.frames import from_frame
from aug_mae.io.numbers import NumberReader
from aug_mae.storage.plain import from_plain, to_plain
from support.columns import reader

PROSE = [f"a tale of {a} and {b} told at length" for a in ("cats", "rain", "ships") for b in "xyz"]


def as_text(**columns):
    return NumberReader(replace(reader(**columns).table, declared=dict.fromkeys(columns, "text")))


def stored(**columns):
    return from_plain(ColumnSchema, to_plain(ColumnSchema.fit(reader(**columns))))


def test_free_text_is_tf_idf_and_names_stay_out():
    schema = stored(story=PROSE, full_name=PROSE, title=PROSE)
    assert schema.names == ["story"]
    expected = TfidfVectorizer(sublinear_tf=True).fit(PROSE).transform(["cats cats tale", "new"])
    (found,) = schema(reader(story=["cats cats tale", "new"]))
    np.testing.assert_allclose(found.toarray(), expected.toarray(), atol=1e-6)
    assert ColumnSchema.fit(as_text(title=PROSE)).names == ["title"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "用PyTorch学图神经网络。图",
            ["pytorch", "用", "学图", "图神", "神经", "经网", "网络", "图"],
        ),
        ("グラフを学ぶ", ["グラ", "ラフ", "フを", "を学", "学ぶ"]),
        ("यह किताब अच्छी है।", ["यह", "किताब", "अच्छी", "है"]),
        ("이 책은 좋다", ["이", "책은", "좋다"]),
    ],
)
def test_text_in_other_scripts_is_divided(text, words):
    assert ColumnSchema.fit(as_text(t=[text])).texts["t"].words == sorted(words)


def test_a_chinese_sentence_is_text_and_a_chinese_name_is_not():
    names = ["王小明", "欧阳修", "李白"]
    assert stored(who=names, what=[f"{name}今天在图书馆里读了一本书" for name in names]).names == [
        "what"
    ]


TAGS = [["a", "b"], ["b"], ["c", "a"], [], ["b", "c", "a"], ["b", "a"]]
PRINTERS = {
    **{repr(mark): mark.join for mark in ("|", "; ", ", ", "\n", "、")},
    "list": str,
    "tuple": lambda own: str(tuple(own)),
    "set": lambda own: "{" + str(own)[1:-1] + "}" if own else "set()",
    "frozenset": lambda own: "frozenset({" + str(own)[1:-1] + "})" if own else "frozenset()",
    "numpy": lambda own: str(np.array(own)),
    "postgresql": lambda own: "{" + ",".join(own) + "}",
    "r": lambda own: 'c("' + '", "'.join(own) + '")' if own else "character(0)",
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_tags_get_a_column_each_in_any_export(printer):
    schema = stored(genres=list(map(PRINTERS[printer], TAGS)))
    expected = normalize(MultiLabelBinarizer().fit_transform(TAGS))
    for export in PRINTERS.values():
        (found,) = schema(reader(genres=list(map(export, TAGS))))
        np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)


def test_hashtags_are_tags():
    table = reader(genres=[" ".join(f"#{tag}" for tag in own) for own in 2 * TAGS])
    (found,) = ColumnSchema.fit(table)(table)
    expected = normalize(MultiLabelBinarizer().fit_transform(2 * TAGS))
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("form", ["printed", "numbers", "categories"])
def test_lists_of_ids_are_tags(form):
    lists = [[1, 20], [20], [3, 1], [], [20, 3, 1], [20, 1]]
    column = {
        "printed": pl.Series([str(np.array(own, int)) for own in lists]),
        "numbers": pl.Series(lists),
        "categories": pl.Series(lists).cast(pl.List(pl.String)).cast(pl.List(pl.Categorical)),
    }[form]
    table = NumberReader(from_frame(pl.DataFrame({"genres": column}), "nodes"))
    (found,) = ColumnSchema.fit(table)(table)
    expected = MultiLabelBinarizer(classes=[1, 20, 3]).fit_transform(lists)
    np.testing.assert_allclose(found.toarray(), normalize(expected), atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        *("%d-%b-%Y", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y/%m/%d", "%B %d, %Y", "%d %B %Y"),
        *("%Y-%m-%dT%H:%M", "%d. %m. %Y", "%Y. %m. %d.", "%Y年%m月%d日", "%d%b%Y", "%A, %B %d, %Y"),
    ],
)
def test_dates_give_the_same_however_they_are_written(form):
    days = pd.to_datetime(["1995-01-01", "1995-07-02", "2003-04-25", "1999-12-31"])

    def encoded(form):
        cells = [*days.strftime(form), ""]
        return stored(day=cells)(reader(day=cells))[0]

    np.testing.assert_allclose(encoded(form), encoded("%Y-%m-%d"), atol=1e-6)
    time, _, cosine = encoded(form).T
    assert time[:4].argsort().tolist() == days.argsort().tolist()
    np.testing.assert_allclose(cosine[[0, 1, 3, 4]], [0.5, -0.5, 0.5, 0], atol=0.01)


@pytest.mark.parametrize(
    "form",
    [
        *("%m/%d/%Y %I:%M %p", "%m/%d/%Y, %I:%M:%S\u202f%p", "%d/%m/%Y, %H:%M", "%d-%b-%y %H:%M"),
        *("%Y-%m-%d %H:%M:%S UTC", "%a %b %d %H:%M:%S +0000 %Y", "%B %d, %Y at %I:%M %p"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a, %d %b %Y %H:%M:%S -0000 (GMT)"),
    ],
)
@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize("hour", [0, 5, 12, 17])
def test_times_as_programs_export_them(form, case, hour):
    hours = np.array([0, 7, 300, 41]) + hour
    cells = [*map(case, (pd.Timestamp("2021-05-04") + pd.to_timedelta(hours, "h")).strftime(form))]
    (found,) = stored(sent=cells)(reader(sent=cells))
    np.testing.assert_allclose(found[:, 0], (hours - hours.mean()) / hours.std(), atol=1e-5)


@pytest.mark.parametrize(
    "gap", ["9999-12-31", "0001-01-01", "0000-00-00", "1899-12-30", "1970-01-01", "unknown"]
)
def test_a_placeholder_for_a_date_is_a_gap(caplog, gap):
    days = ["2020-03-01", "2021-07-15", "2023-01-20"]
    (expected,) = stored(day=[*days, ""])(reader(day=[*days, ""]))
    with caplog.at_level("INFO"):
        (found,) = stored(day=[*days, gap])(reader(day=[*days, gap]))
    np.testing.assert_array_equal(found, expected)
    assert f"{gap!r} counts as no date" in caplog.text


@pytest.mark.parametrize("days", [["1970-01-01", "1985-05-05", "2001-03-04"], ["1970-01-01"] * 2])
def test_a_placeholder_s_day_among_others_like_it_is_a_date(days):
    assert stored(day=[*days, "1970-01-02"]).dates["day"].placeholders == []


@pytest.mark.parametrize(
    "cell",
    ["Room {}", "Sat {}", "March of the {}00", "Marketing 20{}", "Jan-{}", "Jan {} 10:00 +0200"],
)
def test_names_with_numbers_and_parts_of_dates_are_no_dates(cell):
    assert not stored(value=[cell.format(i) for i in range(10, 20)] * 2).dates


def test_a_model_of_dates_in_words_does_not_guess_at_others():
    schema = stored(day=["1st May 2020", "2nd Sept 2021", "June 3rd, 2022"])
    (found,) = schema(reader(day=["2 September 2021", "2021-09-02", "2021年9月2日"]))
    assert found[0].tolist() == found[1].tolist() == found[2].tolist() != [0, 0, 0]
    with pytest.raises(AugMAEError, match="'02/09/2021' in column 'day'"):
        schema(reader(day=["02/09/2021"]))


@pytest.mark.parametrize("time", ["", " 00:00:00.000"])
def test_a_day_that_may_be_a_month_is_not_guessed(caplog, time):
    cells = [day + time for day in ("01/02/2001", "02/01/2001", "03/04/2005")]
    first, second, third = stored(day=cells)(reader(day=cells))[0].tolist()
    assert first == second != third
    assert "Only the year counts" in caplog.text
