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
