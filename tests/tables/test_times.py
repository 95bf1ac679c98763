"""Dates and durations give the same numbers in every spelling, format and resolution."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import pytest

from lanes import LanesError
from lanes.data.encoder import read_numbers
from lanes.tables.columns import date_order, numbers
from lanes.tables.frames import frame_table
from lanes.tables.reading import read_table

DATES = pd.date_range("2023-11-20", periods=30, freq="3D")
DAYS = [(day - dt.date(1970, 1, 1)).days for day in DATES.date]
MOMENTS = DATES + pd.to_timedelta(np.arange(30) * 2711, "s")
EXACT_DAYS = DAYS + np.arange(30) * 2711 / 86_400
SECONDS = np.arange(30) * 4111.0
DURATIONS = pd.to_timedelta(SECONDS, "s")


def from_text(cells, **options):
    return read_table(pd.DataFrame({"a": cells, "y": 0.5}).to_csv(index=False).encode(), **options)


def from_frame(cells):
    return frame_table(pd.DataFrame({"a": cells, "y": 0.5}))


def from_workbook(cells):
    file = io.BytesIO()
    pd.DataFrame({"a": cells, "y": 0.5}).to_excel(file, index=False)
    return read_table(file.getvalue())


def check(table, kind, expected):
    assert table.columns[0].kind == kind
    np.testing.assert_allclose(numbers(table, table.columns[0]), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d.%m.%y"),
        *("%m/%d/%y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y-%m-%d 00:00:00"),
        "%Y年%m月%d日",
    ],
)
def test_a_date_is_its_days_since_1970(form):
    check(from_text(DATES.strftime(form)), "date", DAYS)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f+00:00", "%d.%m.%Y %H:%M:%S"),
        *("%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y%m%dT%H%M%S", "%Y-%m-%d_%H-%M-%S"),
        *("%a %b %d %H:%M:%S %Y", "%Y:%m:%d %H:%M:%S", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_a_timestamp_has_its_fraction_of_a_day(form):
    check(from_text(MOMENTS.strftime(form)), "date", EXACT_DAYS)


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%B %Y"])
def test_a_month_is_its_first_day(form):
    months = np.arange("2019-01", "2021-07", dtype="datetime64[M]")
    check(from_text(pd.DatetimeIndex(months).strftime(form)), "date", months.astype("M8[D]").astype(int))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_the_resolution_of_a_frame_does_not_matter(unit):
    check(from_frame(MOMENTS.as_unit(unit)), "date", EXACT_DAYS)
    check(from_frame(DURATIONS.as_unit(unit)), "duration", SECONDS)


@pytest.mark.parametrize("source", [from_text, from_frame])
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/St_Johns", "Asia/Kolkata"])
def test_a_moment_is_the_same_in_every_zone(source, zone):
    check(source(MOMENTS.tz_localize("UTC").tz_convert(zone)), "date", EXACT_DAYS)


def test_dates_as_objects_periods_and_cells_of_a_workbook():
    for cells in DATES.date, DATES.to_period("D"), DATES.astype(object), DATES.to_numpy("M8[D]"):
        check(from_frame(cells), "date", DAYS)
    check(from_workbook(DATES.date), "date", DAYS)
    check(from_workbook(MOMENTS), "date", EXACT_DAYS)


@pytest.mark.parametrize("numbered", [DATES.strftime("%Y%m%d").astype(int), np.array(DAYS) + 25_569])
@pytest.mark.parametrize("name", ["Sample date", "Messdatum", "started", "measured_on"])
def test_numbers_are_dates_only_under_such_a_name(name, numbered):
    frame = pd.DataFrame({name: numbered, "y": 0.5})
    for read in frame_table, lambda frame: read_table(frame.to_csv(index=False).encode()):
        check(read(frame), "date", DAYS)
        assert "read as dates, the first as 2023-11-20" in read(frame).notes[0]
        check(read(frame.set_axis(["candidates", "y"], axis=1)), "number", numbered)


def test_amounts_under_an_events_name_are_no_dates():
    check(frame_table({"received": [31_000, 65_000]}), "number", [31_000, 65_000])


def test_weeks_quarters_and_unpadded_dates():
    check(from_text(["2024-W01", "2024-W10"]), "date", [19_723, 19_786])
    check(from_text(["Q1 2024", "2024-Q2"]), "date", [19_723, 19_814])
    check(from_text(["1.2.24", "2.2.24"]), "date", [19_754, 19_755])
    check(from_text(["2024-01-01 12:00 GMT", "2024-01-01 13:00 BST"]), "date", [19_723.5] * 2)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["01.02.2024"], "day-first"),
        (["08:30"], "hours and minutes"),
        (["2024-02-01"], ""),
        (["0:08:30"], ""),
    ],
)
def test_a_guess_is_noted(cells, said):
    table, notes = from_text(cells * 2), []
    read_numbers(table, table.columns[0], notes)
    assert [said in note for note in notes] == [True] * bool(said)


def test_a_missing_date_or_duration_is_nan():
    check(from_frame(DATES.insert(0, pd.NaT)), "date", [np.nan, *DAYS])
    check(from_text(["-", *DATES.strftime("%d/%m/%Y")]), "date", [np.nan, *DAYS])
    check(from_frame(DURATIONS.insert(0, pd.NaT)), "duration", [np.nan, *SECONDS])


def test_an_ambiguous_order_needs_the_option():
    cells = ["01/02/2024", "02/02/2024", "03/02/2024"]
    table = from_text(cells)
    with pytest.raises(LanesError, match=r"row 2 of column 'a'.*day-first or month-first.*--dates"):
        numbers(table, table.columns[0])
    check(from_text(cells, dates="day-first"), "date", [19_754, 19_755, 19_756])
    check(from_text(cells, dates="month-first"), "date", [19_724, 19_755, 19_784])


@pytest.mark.parametrize(
    ("form", "order"),
    [("%d/%m/%Y", "day-first"), ("%m/%d/%Y", "month-first"), ("%Y-%m-%d", None), ("%d %b %Y", None)],
)
def test_a_column_tells_its_order(form, order):
    table = from_text(DATES.strftime(form))
    assert date_order(table, table.columns[0]) == order


@pytest.mark.parametrize("cell", ["2024-02-30", "soon", "12"])
def test_a_bad_date_is_named(cell):
    table = from_text([*DATES.strftime("%Y-%m-%d"), cell])
    with pytest.raises(LanesError, match=f"row 32 of column 'a' holds '{cell}', which is no date"):
        numbers(table, table.columns[0])


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0:00:05", "1:02:03", "27:00:00"], [5, 3723, 97_200]),
        (["08:30", "17:45"], [30_600, 63_900]),
        (["12:15 AM", "1:00 pm"], [900, 46_800]),
        (["3:45.2", "12:30"], [225.2, 750]),
        (["1 day, 0:00:01", "-1 days +23:00:00", "-0:30:00"], [86_401, -3600, -1800]),
        (["30 min", "2 h", "1h30m", "1.5 days", "250 ms", "3 d"], [1800, 7200, 5400, 129_600, 0.25, 259_200]),
        (["1 hr", "2 hrs", "5 mins", "10 Sec", "2 weeks"], [3600, 7200, 300, 10, 1_209_600]),
        (["0", "0,5 h", "2 h"], [0, 1800, 7200]),
        (["PT1H30M", "P1DT2S", "PT0.5S"], [5400, 86_402, 0.5]),
    ],
)
def test_a_duration_is_its_seconds(cells, seconds):
    check(from_text(cells), "duration", seconds)


def test_durations_as_objects_and_cells_of_a_workbook():
    check(from_frame(pd.Series(DURATIONS.to_pytimedelta(), dtype=object)), "duration", SECONDS)
    check(from_text(DURATIONS), "duration", SECONDS)
    check(from_frame([dt.time(10, 30), dt.time(11, 45)]), "duration", [37_800, 42_300])
    check(from_frame(pd.to_timedelta([1, 1500], "ns")), "duration", [1e-9, 1.5e-6])


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.3", "1.10.0", "2.0.1"],
        ["1:10", "1:20", "1:50"],
        ["70:30", "50:50", "90:10"],
        ["5m", "10m", "20m"],
        ["2s", "2p", "3d"],
        ["2019-20", "2020-21", "2011-12"],
        ["10-20-30", "20-20-20", "15-15-15"],
        ["May", "June", "July"],
    ],
)
def test_versions_ratios_and_codes_stay_text(cells):
    assert from_text(cells * 4).columns[0].kind == "text"
