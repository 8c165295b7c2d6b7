"""Files as people save them read like a clean one, or give an error that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from dre_bench import InputError
from dre_bench.reading import limits
from dre_bench.reading.loading import Spelling
from dre_bench.reading.numerals import Marks, read_numbers
from dre_bench.weighting.encoding.reader import Reader

pytestmark = pytest.mark.usefixtures("folder")
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)).round(4), columns=["body mass", "âge"])
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines(True)
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",")
WRITE_TABLE = '"body mass" "âge"\n' + FRAME.rename(str).to_csv(sep=" ", header=False, quoting=2)


def read(content, **options):
    Path("b.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Reader(**options).read(FRAME, "b.csv")


def assert_clean(pair):
    np.testing.assert_allclose(pair.samples.denominator, pair.samples.numerator, rtol=1e-12)


def with_line(number, text):
    return "".join([*LINES[:number], text + "\n", *LINES[number + 1 :]])


VARIANTS = {
    "decimal commas": GERMAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "padded title": "Survey 2024;\n;\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "comment": "# exported\n" + CLEAN,
    "blank rows": "\n" + "".join(LINES[:9]) + "\n,\n" + "".join(LINES[9:]) + ",\n\n",
    "case and spaces": with_line(0, " Body  Mass , ÂGE "),
    "decomposed accent": with_line(0, "body mass,a\u0302ge"),
    "other order": FRAME.iloc[:, ::-1].to_csv(index=False),
    "pandas index": FRAME.to_csv(),
    "pandas index, saved again": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "a title that is a year": "2024,\n" + CLEAN,
    "a title with a comma": "Survey, spring\n\n" + CLEAN,
    "write.table with tabs": "body mass\tâge\n" + FRAME.to_csv(sep="\t", header=False),
    "semicolons in text": FRAME.assign(tags="red;blue;green").to_csv(index=False),
    "bars in text": FRAME.assign(genre="Action|Drama").to_csv(index=False),
    "remarks": FRAME.assign(remarks=["call back, twice\nlater", *[None] * 29]).to_csv(index=False),
    "units": LINES[0] + "kg,years\n" + "".join(LINES[1:]),
    "dashes for units": LINES[0] + "-,-\n" + "".join(LINES[1:]),
    "code fence": f"```csv\n{CLEAN}```\n",
    "footnote": CLEAN + "\nSource: the office\n",
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_like_the_clean_file(content):
    assert_clean(read(content))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "Patients\n", "\ufeffPatients\n\n"]),
    index=st.booleans(),
)
def test_habits_combine(marks, ending, start, index):
    assert_clean(read((start + FRAME.to_csv(sep=marks[0], decimal=marks[1], index=index)).replace("\n", ending)))


REFUSED = {
    "infinity": (with_line(3, "inf,1"), "column 'body mass', row 3"),
    "text": (with_line(3, "1.5,old"), "column 'âge', row 3 of the data holds 'old'"),
    "long row": (with_line(3, "1,2,3"), "line 4"),
    "no header": ("".join(LINES[1:]), "no header"),
    "same name twice": (with_line(0, "âge,Âge"), "more than one column named"),
    "other name": (with_line(0, "body mass,age"), r"missing \['âge'\]; extra \['age'\]"),
    "thousands": ("body mass;âge\n" + "1.234;2\n" * 20, "--decimal"),
    "mixed marks": (GERMAN + "1.500;2\n", "amid decimal commas"),
    "stray quote": (
        FRAME.assign(size=["Qbig", *"x" * 20, "27Q", *"x" * 8]).to_csv(index=False, sep="\t").replace("Q", '"'),
        "line 2 opens a quote",
    ),
    "a column short": (FRAME[["âge"]].to_csv(index=False), r"missing \['body mass'\]"),
    "two units": (with_line(3, "71%,1"), "row 3 .* another unit"),
    "empty": ("", "needs a header and rows"),
    "few rows": ("".join(LINES[:4]), "3 usable rows"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_fault_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(("saved", "named"), [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-8-sig", "utf-8")])
def test_a_named_encoding_is_read(saved, named):
    assert_clean(read(CLEAN.encode(saved), encoding=named))


def test_parquet_and_npy_are_read_and_pickles_are_not():
    FRAME.to_parquet("b.parquet")
    np.save("b.npy", FRAME.to_numpy())
    assert_clean(Reader().read(FRAME, "b.parquet"))
    assert_clean(Reader().read(FRAME.to_numpy(), "b.npy"))
    np.save("b.npy", FRAME.to_numpy(object))
    with pytest.raises(InputError, match=r"Cannot read b\.npy"):
        Reader().read(FRAME, "b.npy")


def test_ids_are_carried_and_columns_can_be_chosen(caplog):
    content = FRAME.assign(patient_id=[f"{n:03}" for n in range(30)], count=range(5, 35), note="x").to_csv(index=False)
    pair = read(content, exclude=["Note"])
    assert_clean(pair)
    assert pair.ids.iloc[1].tolist() == ["001", 6]
    assert "'count' is taken as an id" in caplog.text
    assert read(content, columns=["ÂGE"], ids=["note"]).names == ["âge"]
    with pytest.raises(InputError, match="Neither table has a column 'height'"):
        read(content, columns=["height"])


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_COLUMNS", "MOST_CELLS"])
def test_limits_hold(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def both(content, name="b.csv", **options):
    """The file on both sides."""
    Path(name).write_text(content, "utf-8")
    return Reader(**options).read(name, name)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2,139.3", "12", "1,000"], [2139.3, 12, 1000]),
        (["2.139,3", "12", "1.000"], [2139.3, 12, 1000]),
        (["2 139,3", "2\u202f139", "−0,5"], [2139.3, 2139, -0.5]),
        (["71%", "0.5 %", "0"], [0.71, 0.005, 0]),
        (["$3047.00", "-$2.50", "($1,200.00)"], [3047, -2.5, -1200]),
        (["1'234.5", "12,34,567.5", "3.5-"], [1234.5, 1234567.5, -3.5]),
    ],
)
def test_numbers_are_read_where_the_column_leaves_no_doubt(cells, expected):
    values, words, faults = read_numbers(pd.Series(cells), Marks())
    assert (values.tolist(), words.any(), faults) == (expected, False, {})


def test_the_decimal_mark_is_taken_from_columns_that_are_not_used():
    rows = ["720", "2.448"] * 10
    pair = both("rate\tcount\n" + "".join(f"0,5\t{cell}\n" for cell in rows), columns="count")
    assert pair.samples.numerator[:2, 0].tolist() == [720, 2448]
    with pytest.raises(InputError, match=r"row 2 .*'2\.448'.*--decimal"):
        both("rate\tcount\n" + "".join(f"5\t{cell}\n" for cell in rows))


def test_one_column_with_decimal_commas_is_one_column():
    pair = both(FRAME[["âge"]].to_csv(index=False, sep=";", decimal=","))
    np.testing.assert_allclose(pair.samples.numerator[:, 0], FRAME["âge"])


@pytest.mark.parametrize("first", [range(30), list("abc") * 10])
def test_years_may_name_columns(first):
    frame = FRAME.set_axis([2021, 2022], axis=1)
    frame.insert(0, "id", first)
    assert both(frame.to_csv(index=False)).names == ["2021", "2022"]


def test_a_separator_can_be_named():
    assert_clean(read(FRAME.to_csv(index=False, sep=":"), separator=":"))
    assert_clean(read(WRITE_TABLE))


def test_spaces_in_every_line_are_not_taken_for_the_separator():
    rows = "".join(f"Ann van Dijk,{day} Jan 2020 10:00\n" for day in range(1, 21))
    assert both("full name,when seen\n" + rows).names == ["full name", "when seen"]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y"])
def test_dates_are_days(form):
    dates = pd.DataFrame({"day": pd.date_range("1970-01-01", periods=30, freq="5D") + pd.Timedelta(days=18_000)})
    assert both(dates.to_csv(index=False, date_format=form)).samples.numerator[:, 0].tolist() == [
        *range(18_000, 18_150, 5)
    ]


def test_dates_in_doubt_need_an_option():
    content = "day\n" + "".join(f"01/{month:02}/1970\n" for month in range(1, 13))
    with pytest.raises(InputError, match=r"row 2 .*--day-first"):
        both(content)
    assert [both(content, day_first=first).samples.numerator[1, 0] for first in (True, False)] == [31, 1]


def test_serial_numbers_opposite_dates_are_named():
    pd.DataFrame({"day": pd.date_range("2024-01-01", periods=20)}).to_csv("a.csv", index=False)
    pd.DataFrame({"day": range(45_292, 45_392, 2)}).to_csv("b.csv", index=False)
    with pytest.raises(InputError, match=r"b\.csv.*'45292'.*format the column as dates"):
        Reader().read("a.csv", "b.csv")


def test_amounts_that_resemble_a_year_and_a_month_are_numbers():
    amounts = pd.DataFrame({"spend": np.arange(2001, 2031) + 0.11})
    assert_clean(Reader().read(amounts, amounts.astype(str)))


def test_a_label_with_a_stray_period_is_noted():
    notes = both("region\n" + "North\nSouth\n" * 10 + "North.\n").remarks.notes
    assert any("'North' also occurs with a period" in note for note in notes)


def test_workbooks_archives_and_folders_are_read():
    with pd.ExcelWriter("b.xlsx") as book:
        pd.DataFrame(["About this survey"]).to_excel(book, sheet_name="cover")
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=2)
        book.sheets["data"]["C1"] = 2024
    Path("b.csv.gz").write_bytes(gzip.compress(GERMAN.encode()))
    Path("parts").mkdir()
    FRAME[:15].to_parquet("parts/0.parquet")
    FRAME[15:].to_parquet("parts/1.parquet")
    Path("parts/_SUCCESS").touch()
    for name in ("b.xlsx", "b.csv.gz", "parts"):
        assert_clean(Reader().read(FRAME, name))


def test_a_far_cell_in_a_workbook_is_refused_before_it_takes_memory():
    with pd.ExcelWriter("b.xlsx") as book:
        FRAME.to_excel(book, sheet_name="data")
        book.sheets["data"]["ZZ200000"] = 1
    with pytest.raises(InputError, match="over the limit"):
        Reader().read(FRAME, "b.xlsx")


def test_a_formatted_empty_cell_is_no_data():
    with pd.ExcelWriter("b.xlsx") as book:
        FRAME.to_excel(book, sheet_name="data", index=False)
        for cell in ("XFD1", "A1000000"):
            book.sheets["data"][cell].number_format = "0.00"
    assert_clean(Reader().read(FRAME, "b.xlsx"))


def test_later_parquet_files_may_add_a_column_or_widen_a_type():
    Path("parts").mkdir()
    pd.DataFrame({"x": np.arange(10, dtype=np.int16)}).to_parquet("parts/0.parquet")
    pd.DataFrame({"x": [0.5] * 10, "y": 1}).to_parquet("parts/1.parquet")
    frame = Spelling().load("parts", "rows").frame
    assert (frame["x"].tolist(), frame["y"].count()) == ([*range(10), *[0.5] * 10], 10)


def test_what_would_unpack_or_encode_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 100_000)
    monkeypatch.setattr(limits, "MOST_CELLS", 5000)
    pd.DataFrame({"text": ["x" * 1000] * 1000}).to_parquet("b.parquet")
    with pytest.raises(InputError, match="unpacked, is over the limit"):
        Spelling().load("b.parquet", "rows")
    codes = pd.DataFrame({"code": np.arange(500) % 20})
    with pytest.raises(InputError, match=r"With an indicator .* over the limit"):
        Reader(categorical="code").read(codes, codes)


def test_gaps_as_r_writes_them_leave_the_numbers_to_the_parser():
    Path("b.csv").write_text(with_line(3, "NA,NA") + "1,n/a\n")
    frame = Spelling().load("b.csv", "rows").frame
    assert (frame.dtypes.tolist(), frame.count().tolist(), len(frame)) == ([float, float], [30, 29], 31)


def test_the_index_of_a_parquet_file_is_a_column():
    FRAME.assign(id=range(100, 130)).set_index(["id", "âge"]).to_parquet("b.parquet")
    pair = Reader().read(FRAME, "b.parquet")
    assert_clean(pair)
    assert pair.ids["id"].tolist() == [*range(100, 130)]
