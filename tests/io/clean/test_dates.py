from datetime import date

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.core.errors import InputError
from phenokit.io.clean.dates import Dates


def days(values, date_format=None, later=()):
    column = pa.array(values)
    found, unreadable, _ = Dates("file", date_format, lambda: [column, *map(pa.array, later)])(column)
    return ["?" if bad else day for day, bad in zip(found.to_pylist(), unreadable.to_pylist(), strict=True)]


@pytest.mark.parametrize(
    "written",
    [
        *["2020-03-25", " 2020-03-25 ", "2020/3/25", "20200325", "202003252359", 20200325, 20200325.0, "2020年3月25日"],
        *["2020-03-25T23:30:00-08:00", "2020-03-25 00:10:00.000+14:00", "20200325T235900Z"],
        *["3/25/2020", "03/25/20 11:59 PM", "25.03.2020", "25-03-2020 23:59:59", "25. 3. 2020"],
        *["25 Mar 2020", "March 25, 2020 11:59 PM", "25-MAR-20", "25MAR2020:23:59:00", "25MAR2020"],
        *["Wed, 25 Mar 2020 23:59:00 GMT", "25-MAR-20 11.59.00.000000 PM", "Wed Mar 25 23:59:00 EST 2020"],
        pd.Timestamp("2020-03-25 23:30", tz="America/Los_Angeles"),
        pd.Timestamp("2020-03-25 00:30", tz="Asia/Tokyo"),
    ],
)
def test_a_date_counts_on_the_day_written(written):
    assert days([written, None]) == [date(2020, 3, 25), None]


@given(
    st.lists(st.dates(date(1971, 1, 1), date(2036, 12, 31)), min_size=1),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y %H:%M", "%Y%m%d", "%d %B %Y", "%Y-%m-%d", "%b %d, %Y"]),
)
def test_written_dates_come_back(dates, spelling):
    dates = [*dates, date(2200, 1, 31)]
    assert days([day.strftime(spelling) for day in dates]) == dates


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(InputError, match=r"day-first or month-first.*--date-format"):
        days(["01/02/2020", "03/03/2020"])
    assert days(["01/02/2020"], "day-first") == [date(2020, 2, 1)]
    assert days(["01/02/2020"], later=[["02/03/2020"], ["02/13/2020"]]) == [date(2020, 1, 2)]
    with pytest.raises(InputError, match="both"):
        days(["13/02/2020", "02/13/2020"])
    with pytest.raises(InputError, match="cannot be month-first"):
        days(["13/02/2020", "01/02/2020"], "month-first")


def test_numbers_need_their_origin():
    with pytest.raises(InputError, match="'excel'"):
        days(["43915"])
    found = days([43915.9], "excel") + days(["21999"], "sas") + days([1585180799], "unix")
    assert found == [date(2020, 3, 25)] * 3


def test_blanks_differ_from_what_is_not_a_date():
    written = ["NULL", " ", "9999-12-31", "0000-00-00", "0", "2020-02-30", "March", "yesterday", "1985", "1985-02"]
    assert days(written) == [*[None] * 5, *"???", date(1985, 7, 1), date(1985, 2, 15)]


def test_a_timestamp_before_1970_keeps_its_day():
    assert days([pd.Timestamp("1969-12-31 23:00")]) == [date(1969, 12, 31)]


def test_periods_count_on_their_own_day():
    codes = pd.DataFrame({"patient_id": 1, "date": pd.PeriodIndex(["2020-03-25", None], freq="D"), "code": "L20.9"})
    with pytest.warns(pk.PhenokitWarning, match="no date: 1"):
        assert pk.read_codes(codes).to_frame()["date"].tolist() == [pd.Timestamp("2020-03-25")]


def test_a_year_that_may_come_first():
    assert days(["18-05-30", "21-10-04"]) == [date(2018, 5, 30), date(2021, 10, 4)]
    assert days(["30/05/18", "04/10/21"]) == [date(2018, 5, 30), date(2021, 10, 4)]
    assert days(["14.05.18"]) == days(["18/05/14"], "year-first") == [date(2018, 5, 14)]
    with pytest.raises(InputError, match="day-first or year-first"):
        days(["18-05-14", "21-10-04"])


def test_a_birth_in_an_open_century(rows):
    def births(*written, **options):
        table = pd.DataFrame({"patient_id": range(len(written)), "dob": written})
        return rows(pk.read_patients(table, **options), "birth_date")

    lately = date.today().year - 2
    assert births("7/30/61", "7/30/03", f"7/30/{lately}") == ["1961-07-30", "2003-07-30", f"{lately}-07-30"]
    for written in (f"7/30/{lately % 100}", f"30-JUL-{lately % 100}"):
        with pytest.raises(InputError, match=f"{lately - 100} or {lately}.*--latest-birth-year"):
            births(written)
        assert births(written, latest_birth_year=2005) == [f"{lately - 100}-07-30"]


@pytest.mark.parametrize(
    "placeholder",
    ["1/1/1900", "1753-01-01", "1901-01-01", "2037-07-07", "4712-12-31", "1970-01-01", "2100-01-01", "00000000"],
)
def test_a_placeholder_is_no_day_of_care(rows, placeholder):
    table = pd.DataFrame({"patient_id": 1, "date": [placeholder, "2019-04-22"]})
    with pytest.warns(pk.PhenokitWarning, match="placeholder date: 1"):
        assert rows(pk.read_codes(table.assign(code="I10")), "date") == ["2019-04-22"]
    with pytest.warns(pk.PhenokitWarning, match="placeholder dates, taken as unknown: 1"):
        assert rows(pk.read_notes(table.assign(text="Seen.")), "date") == ["None", "2019-04-22"]


def test_old_and_shifted_dates_stay():
    assert days(["1970-01-01"], later=[["1974-08-09"]]) == days(["1970-01-01"]) == [date(1970, 1, 1)]
    assert days(["2100-01-01", "2187-03-04"]) == [date(2100, 1, 1), date(2187, 3, 4)]
    born = pd.DataFrame({"patient_id": [1, 2, 3], "dob": ["1837-05-06", "1970-01-01", "1900-01-01"]})
    with pytest.warns(pk.PhenokitWarning, match="placeholder birth dates.*: 1"):
        assert pk.read_patients(born).to_frame()["birth_date"].isna().tolist() == [False, False, True]


def test_a_line_of_a_note_is_no_undated_note():
    table = pd.DataFrame({"patient_id": ["p1", "p2", "Lives"], "date": ["2019-04-22"] * 2 + ["6175550100"]})
    with pytest.raises(InputError, match="neither a patient id nor a date") as refusal:
        pk.read_notes(table.assign(text="Seen.")).to_frame()
    assert "555" not in str(refusal.value)
