"""Durations and times of day are numbers of days, however they are written and stored."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError
from dre_bench.weighting.encoding.reader import Reader

pytestmark = pytest.mark.usefixtures("folder")
MINUTES = np.random.default_rng(0).integers(1, 24 * 60, 40)
WAITS = pd.DataFrame({"wait": pd.to_timedelta(MINUTES, "min")})


def saved(cells, name="b.csv"):
    pd.DataFrame({"wait": cells}).to_csv(name, index=False)
    return name


SPELLINGS = {
    "pandas": lambda h, m: f"0 days {h:02}:{m:02}:00",
    "Python": lambda h, m: str(datetime.timedelta(hours=h, minutes=m)),
    ".NET": lambda h, m: f"0.{h:02}:{m:02}:00.000",
    "ISO": lambda h, m: f"PT{h}H{m}M",
    "letters": lambda h, m: f"{h}h {m}m" if h else f"{m}m",
    "words": lambda h, m: f"{h} hours and {m} minutes",
    "German": lambda h, m: f"{h} Std. {m} Min.",
    "one unit": lambda h, m: f"{60 * h + m} min",
    "clock": lambda h, m: f"{h:02}:{m:02}",
    "French clock": lambda h, m: f"{h}h{m:02}",
    "twelve hours": lambda h, m: f"{(h - 1) % 12 + 1}:{m:02} {'PM' if h >= 12 else 'a.m.'}",
    "zone": lambda h, m: f"{(h + 1) % 24:02}:{m:02}:00+01:00",
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_spelling_reads_like_a_frames_durations(spell):
    pair = Reader().read(WAITS, saved([spell(*divmod(int(minutes), 60)) for minutes in MINUTES]))
    np.testing.assert_array_equal(*pair.samples)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["-1 days +23:00:00", "1 day, 2:03:04", "-0:30:00"], [-3600, 93_784, -1800]),
        (["1,5 h", "250 ms", "0"], [5400, 0.25, 0]),
        (["41:30", "1:02:10", "19:05"], [2490, 3730, 1145]),
        (["08:30", "08:30:15", "20:00"], [30_600, 30_615, 72_000]),
        (["1:30.5", "12 am", "8 pm"], [90.5, 0, 72_000]),
    ],
)
def test_times_are_days(cells, seconds):
    pair = Reader().read(*[saved(cells * 4)] * 2)
    np.testing.assert_allclose(pair.samples.numerator[:3, 0] * 86_400, seconds)


@pytest.mark.parametrize(
    "cells", [["20s", "30s"], ["2D", "3D"], ["100m", "400m"], ["16:9", "4:3"], ["08:00-09:00", "09:00-10:00"]]
)
def test_labels_that_resemble_times_are_categories(cells):
    assert Reader().read(*[saved(cells * 10)] * 2).remarks.readings["wait"] == "category of 2 values"


def test_workbooks_and_parquet_hold_times_and_durations():
    clock = pd.DataFrame({"wait": [datetime.time(*divmod(minutes, 60)) for minutes in MINUTES]})
    clock.to_parquet("clock.parquet")
    WAITS.to_parquet("waits.parquet")
    WAITS.to_excel("days.xlsx", index=False)  # pandas writes plain numbers
    with pd.ExcelWriter("typed.xlsx") as book:
        WAITS.to_excel(book, sheet_name="data", index=False)
        for row, cell in enumerate(book.sheets["data"]["A"][1:]):
            cell.number_format = "[h]:mm:ss" if row % 2 else "h:mm"
    for name in ("clock.parquet", "waits.parquet", "days.xlsx", "typed.xlsx"):
        np.testing.assert_allclose(*Reader().read(saved(WAITS["wait"]), name).samples)


def test_drift_finds_waits_that_doubled():
    assert (
        dre_bench.drift(
            saved(WAITS["wait"] / 20 + pd.Timedelta("1h")), saved(WAITS["wait"] / 40, "a.csv"), method="gaussian"
        ).p_value
        < 0.01
    )


def test_a_saved_model_reads_any_spelling_and_refuses_another_unit():
    result = dre_bench.weights(WAITS[10:], saved(WAITS["wait"]), method="entropy", save="model")
    clock = saved([f"{minutes // 60}:{minutes % 60:02}" for minutes in MINUTES])
    for rows in (WAITS, clock):
        np.testing.assert_allclose(dre_bench.apply("model", rows).table["weight"], result.table["weight"])
    with pytest.raises(InputError, match=r"plain numbers.*another unit"):
        dre_bench.apply("model", saved(MINUTES))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (MINUTES, "plain numbers.*another unit"),
        ([f"{minutes}:00" for minutes in MINUTES], "minutes and seconds"),
        ([*WAITS["wait"].astype(str), "41"], "row 41 .* has no unit"),
        ([*WAITS["wait"].astype(str), "soon"], "row 41 .* not a number"),
        (["12:30", "1:02:10"] * 10, "row 1 .* minutes and seconds"),
    ],
)
def test_a_doubtful_unit_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        Reader().read(WAITS, saved(cells))


def test_a_first_row_of_times_is_no_row_of_units():
    times = [f"{hour}:30" for hour in range(20)]
    pd.DataFrame({"start": times, "end": times}).to_csv("b.csv", index=False)
    assert Reader().read("b.csv", "b.csv").usable.all()


@pytest.mark.parametrize("cells", [WAITS["wait"], pd.date_range("2024-01-01 08:30", periods=20, freq="h")])
def test_one_column_of_dates_or_times_is_not_split_at_its_spaces(cells):
    Path("b.csv").write_text("time taken\n" + "".join(f"{cell}\n" for cell in cells))
    assert Reader().read("b.csv", "b.csv").names == ["time taken"]


@pytest.mark.parametrize(("copies", "what"), [(1, "is set aside"), (5, "is read as categories")])
def test_a_note_says_that_numbers_have_a_unit(copies, what):
    frame = pd.DataFrame({"mass": [f"{minutes / 10} kg" for minutes in MINUTES] * copies, "x": [*MINUTES] * copies})
    notes = Reader().read(frame, frame).remarks.notes
    assert any(f"{what}. It holds numbers with a unit ('kg')" in note for note in notes)
