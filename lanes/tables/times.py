"""Dates as days since 1970, and durations as seconds, from the text in which they are written.

The patterns say what may be a date at all, since pandas alone would also read versions, ratios and codes.
"""

import math
import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from lanes.utils.errors import quote

DAY = 86_400
TIME_NAME = re.compile(r"date|datum|time|zeit|day|month|period|duration|elapsed", re.I)
DATE_NAME = re.compile(r"(\b|_)(?i:date|timestamp|day$)|Date|(?i:datum|(?<!candi)(?<!up)date$)")
EVENT_NAME = re.compile(
    r"when|start|begun|(start|end|finish|complet|creat|updat|modifi|sampl|collect|receiv|record|logg)ed"
    r"|\w+[ _](on|at)",
    re.I,
)
DATE_ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
# These need no order. Before parsing, a month's name becomes M1 to M12, and punctuation becomes a space.
_FORMATS: tuple[str, ...] = ("%Y %m %d", "%Y %m", "%m %Y", "%Y%m%d", "%d M%m %Y", "M%m %d %Y", "%Y M%m %d")
_FORMATS += ("%Y M%m", "M%m %Y", "%d M%m %y", "M%m %d %y", "M%m %y", "%G W%V %u")

_ENGLISH = "january february march april may june july august september october november december"
_GERMAN = "januar februar märz april mai juni juli august september oktober november dezember"
_MONTHS = {
    name[:length]: f"M{number}"
    for names in (_ENGLISH, _GERMAN)
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}
_PERIODS = {"q1": "M1", "q2": "M4", "q3": "M7", "q4": "M10"} | {f"w{n:02}": f"W{n} 1" for n in range(1, 54)}
_ZONES = {"bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_YEAR, _MONTH, _NTH = r"(?:1[5-9]|2[0-2])\d\d", f"(?:{'|'.join(_MONTHS)})\\.?", r"\d\d?(?:st|nd|rd|th|\.)?"
_FULL_DAY = (
    r"\d{4}[-/年]\d\d?[-/月]\d\d?日?|\d{4}:\d\d:\d\d(?= )"
    rf"|\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\. ?\d\d?\. ?{_YEAR}|{_YEAR}[-/ ]{_MONTH}[-/ ]\d\d?"
    rf"|(?:{_NTH}[-/ ]?{_MONTH}[-/, ]*|{_MONTH}[-/ ]+{_NTH}[-/, ]+)(?:{_YEAR}|\d\d)"
)
# A code can look like these, so one impossible date among them shows that the column holds no dates.
_SHORT_DAY = (
    r"\d\d?(?P<dash>[-/.])\d\d?(?P=dash)\d\d|(?:19|20)\d{6}(?=[t_ ])"
    rf"|{_YEAR}\.\d\d?\.\d\d?|{_YEAR}[-/]\d\d|\d\d/{_YEAR}|{_YEAR}[- ]?(?:q[1-4]|w\d\d|{_MONTH})"
    rf"|(?:q[1-4]|{_MONTH})[-/ ]?{_YEAR}|{_MONTH}-\d\d"
)
_CLOCK = (
    r"(?P<minutes>[0-5]\d)(?:(?P=colon)(?P<seconds>[0-5]\d))?(?:[.,](?P<fraction>\d+))?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)? ?"
    rf"(?:(?P<zone>{'|'.join(_ZONES)})|(?:z|utc|gmt)?(?P<offset>[-+]\d\d?(?::?\d\d){{0,2}})?)"
)
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>(?P<full>{_FULL_DAY})|{_SHORT_DAY})"
    rf"(?:(?:[t_:]|,? +| at )(?P<hours>\d\d?)(?P<colon>[-:.]?){_CLOCK})?",
    re.I,
)
_YEAR_LAST = re.compile(r"( \d\d:\d\d:\d\d(?: [A-Z]+)?)( \d{4})$")  # as in Mon Nov 20 10:00:00 2023
_CLOCK_DURATION = re.compile(
    rf"(?:(?P<days>-?\d{{1,9}}) days?,? )?(?P<sign>[-+]?)(?P<hours>\d{{1,6}})(?P<colon>:){_CLOCK}", re.I
)
_SECONDS = {
    "w": 7 * DAY,
    "d": DAY,
    "h": 3600,
    "m": 60,
    "s": 1,
    "ms": 1e-3,
    "us": 1e-6,
    "µs": 1e-6,
    "ns": 1e-9,
}
_AMOUNT, _TIME_UNIT = r"\d+(?:[.,]\d+)?", r" ?(?:(?i:week|day|hour|hr|minute|min|second|sec)s?|h|[muµn]s)"
# A lone letter needs a space or a second part: 5m is a length, 3d an orbital and 20s an age.
_UNIT_DURATION = re.compile(
    rf"-?(?:{_AMOUNT}(?:{_TIME_UNIT}| [ds])|(?:{_AMOUNT}(?:{_TIME_UNIT}| ?[dms]) ?){{2,6}}"
    rf"|P(?=.*\d)(?:\d+D)?(?:T(?:{_AMOUNT}[HMS]){{1,3}})?)"
)


def is_time(cell: str) -> bool:
    """Say whether one cell has the shape of a date or a duration."""
    return bool(_date(cell) or _CLOCK_DURATION.fullmatch(cell) or _UNIT_DURATION.fullmatch(cell))


def time_kind(name: str, cells: Collection[str]) -> str | None:
    """Return "date" or "duration" if that is what most of a column's different cells hold."""
    dates = [found for cell in cells if (found := _date(cell))]
    if 2 * len(dates) > len(cells):
        readings = [_days([found["day"] for found in dates], order) for order in DATE_ORDERS]
        valid = np.isfinite(readings).any(0)
        full = sum(bool(found["full"]) for found in dates)
        return "date" if valid.all() or 2 * min(full, valid.sum()) > len(cells) else None
    clocks = list(filter(_CLOCK_DURATION.fullmatch, cells))
    # Ratios such as 1:20 or 50:50 take few values, and have no leading zero, decimals or letters.
    many = TIME_NAME.search(name) or (len(clocks) > 10 and len({c.partition(":")[0] for c in clocks}) > 1)
    if 2 * len(clocks) > len(cells) and (many or any(re.search(r"\b0|[^\d:]", cell) for cell in clocks)):
        return "duration"
    timed = [cell for cell in cells if cell != "0"]  # zero needs no unit
    return "duration" if len(clocks) < len(timed) and all(map(is_time, timed)) and not dates else None


def numbered_dates(cells: np.ndarray) -> np.ndarray | None:
    """Return the dates, if all cells are dates such as 20240115, or a spreadsheet's serial numbers."""
    values = pd.to_numeric(pd.Series([str(cell).replace(",", ".") for cell in cells]), errors="coerce")
    if len(values) and values.between(30_000, 70_000).all():  # 1982 to 2091; less may be days since 1970
        return (pd.Timestamp("1899-12-30") + pd.to_timedelta((values * DAY).round(), "s")).to_numpy("M8[s]")
    if len(values) and values.between(19e6, 21e6).all() and not (values % 1).any():
        dates = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        return dates.to_numpy("M8[D]") if dates.notna().all() else None
    return None


def possible_orders(cells: list[str]) -> list[str]:
    """Return the orders of day and month that fit these dates best. There are none if it does not matter."""
    days = list({found["day"] for cell in cells if (found := _date(cell))})
    readings = {order: _days(days, order) for order in DATE_ORDERS}
    if np.array_equal(readings["day-first"], readings["month-first"], equal_nan=True):
        return []
    # 24-01-15 may have its year first. That is considered only where it brings the dates closer together.
    spans = {order: np.ptp(values) for order, values in readings.items()}
    if "-" not in days[0] or spans["year-first"] >= np.fmin(spans["day-first"], spans["month-first"]):
        del readings["year-first"]
    valid = {order: np.isfinite(values).sum() for order, values in readings.items()}
    orders = [order for order in valid if valid[order] == max(valid.values())]
    dotted = all("." in day for day in days)  # no country writes the month first with dots
    return ["day-first"] if dotted and "day-first" in orders else orders


def read_dates(cells: list[str], order: str | None) -> np.ndarray:
    """Return days since 1970-01-01, in UTC where a cell has a zone, and NaN for what is no date."""
    days, seconds = [], []
    for found in map(_date, cells):
        days.append(found["day"] if found else "")
        seconds.append(_seconds(found) if found and found["hours"] else 0.0)
    codes, different = pd.factorize(pd.Index(days, object))
    return _days(list(different), order or "day-first")[codes] + np.array(seconds) / DAY


def read_durations(cells: list[str]) -> np.ndarray:
    """Return seconds, and NaN for what is no duration or time of day."""
    in_minutes = _counts_minutes(cells)
    values = np.full(len(cells), math.nan)
    for row, cell in enumerate(cells):
        if found := _CLOCK_DURATION.fullmatch(cell):
            seconds = _seconds(found, in_minutes)
            values[row] = int(found["days"] or 0) * DAY + (-seconds if found["sign"] == "-" else seconds)
        elif cell == "0" or _UNIT_DURATION.fullmatch(cell):
            parts = re.findall(r"([\d.]+) ?([muµn]s|[wdhms])", cell.lower().replace(",", "."))
            seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
            values[row] = -seconds if cell[0] == "-" else seconds
    return values


def duration_notes(name: str, cells: list[str]) -> list[str]:
    """Say how cells such as 12:30 are read, if there are any."""
    if not (cell := next((cell for cell in cells if re.fullmatch(r"\d+:\d\d", cell)), None)):
        return []
    parts = "minutes and seconds" if _counts_minutes(cells) else "hours and minutes"
    return [f"In column {quote(name)}, {quote(cell)} was read as {parts}. If not, write h:mm:ss."]


def _counts_minutes(cells: list[str]) -> bool:
    """Say whether 12:30 is minutes and seconds here, as it is beside 3:45.2, or beside 45:10 and 1:02:10."""
    pairs = [found for cell in cells if (found := re.fullmatch(r"(\d{1,6}):\d\d([.,]\d+)?", cell))]
    longest = max((int(found[1]) for found in pairs), default=0)
    return any(found[2] for found in pairs) or (24 < longest < 60 and any(c.count(":") > 1 for c in cells))


def _date(cell: str) -> re.Match[str] | None:
    return _DATE.fullmatch(_YEAR_LAST.sub(r"\2\1", cell) if cell[:1].isalpha() else cell)


def _days(texts: list[str], order: str) -> np.ndarray:
    words = (re.findall(r"[qw]\d+|\d+|[a-zä]{3,}", text.lower()) for text in texts)
    names = _MONTHS | _PERIODS
    plain = pd.Index([" ".join(names.get(word, word) for word in each) for each in words], object)
    days = np.full(len(plain), math.nan)
    for form in (*DATE_ORDERS[order], *_FORMATS):
        if (unread := np.isnan(days)).any():
            dates = pd.to_datetime(plain[unread], format=form, errors="coerce").to_numpy("datetime64[D]")
            days[unread] = dates.astype("timedelta64[D]") / np.timedelta64(1, "D")
    return days


def _seconds(clock: re.Match[str], in_minutes: bool = False) -> float:
    hours, minutes, seconds = int(clock["hours"]), int(clock["minutes"]), int(clock["seconds"] or 0)
    if in_minutes and not clock["seconds"]:
        hours, minutes, seconds = 0, hours, minutes
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].lower() == "p")
    ahead = 3600 * _ZONES.get((clock["zone"] or "").lower(), 0)
    if offset := clock["offset"]:
        parts = zip(re.findall(r"\d\d?", offset), (3600, 60, 1), strict=False)
        ahead = int(offset[0] + "1") * sum(int(part) * length for part, length in parts)
    return 3600 * hours + 60 * minutes + seconds - ahead + float(f"0.{clock['fraction'] or 0}")
