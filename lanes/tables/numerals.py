"""Numbers as people write them: decimal points or commas, grouped digits, per cent and currency signs."""

import math
import re
from collections.abc import Iterable

MARKS = (".", ",")

# What programs write for a missing value, and spreadsheets for a formula that failed.
MISSING = frozenset(
    ["", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT", "?", "#N/A", "#NV"]
    + ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
    + ["#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#¡DIV/0!", "#¡VALOR!", "#N/D"]
    + [f"Err:{code}" for code in range(501, 541)]
)
# What people write for one. These are missing only among numbers, since they can name a class.
_WORDS = ("na", "n.a.", "n.a", "n. a.", "n/a", "nd", "n.d.", "n/d", "k.A.", "none", "null", "nan", "missing")
NO_NUMBER = MISSING.union(
    (form(word) for word in _WORDS for form in (str, str.lower, str.upper, str.title)),
    (sign * count for sign in "-–—−.?*#" for count in range(1, 21) if sign * count not in ("#", "##", "###")),
    ["\\N", ":", "/", "0000-00-00"],
)

ROW_NUMBER = re.compile(r"#[0-9]+")

_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，＋－％", "0123456789.,+-%")  # from East Asian keyboards
_CURRENCY = "[$€£¥₹]"
_GAPS = " '’\u00a0\u202f\u2009"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"[1-9][0-9]{{0,2}}(?P<gap>[{other}{_GAPS}])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*|[0-9]*"
    fraction = "[0-9]*" if mark == "." else "[0-9]+"  # "1." is a number, but "1," is the start of a list
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−–]?)(?P<before>{_CURRENCY}?)\s?(?P<late_sign>[-−]?)"
        rf"(?=[{mark}]?[0-9])(?P<whole>{whole})(?:[{mark}](?P<fraction>{fraction}))?"
        # Fortran's D needs a fraction or a sign, as 3D1 is more often a label.
        rf"(?:(?:[eE]|\s?[×x*·]\s?10\^|[dD](?(fraction)|(?=[-+])))(?P<exponent>[-+−]?[0-9]{{1,4}}))?"
        rf"\s?(?P<after>%|{_CURRENCY}|)(?(open)\))"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _match(text: str, mark: str) -> re.Match[str] | None:
    text = text if text.isascii() else text.translate(_FULL_WIDTH)
    return _PATTERNS[mark].fullmatch(text) if len(text) < 400 else None


def read_number(text: str, mark: str) -> tuple[float, str]:
    """Return the value under that decimal mark, or NaN, and its per cent or currency sign. 5% is 0.05, (5) is
    -5.
    """
    if not (found := _match(text, mark)):
        return math.nan, ""
    signs = [sign for sign in found.group("open", "sign", "late_sign") if sign]
    if len(signs) > 1:
        return math.nan, ""
    whole = found["whole"].replace(found["gap"] or " ", "")
    exponent = int((found["exponent"] or "0").replace("−", "-")) - 2 * (found["after"] == "%")
    value = float(f"0{whole}.{found['fraction'] or ''}e{exponent}")
    return -value if signs and signs != ["+"] else value, found["before"] + found["after"]


def is_number(text: str) -> bool:
    return bool(_match(text, ".") or _match(text, ","))


def proven_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most of these cells cannot do without: 1,5 and 1.234,5 prove a comma."""
    votes = 0
    for cell in cells:
        point, comma = (bool(_match(cell, mark)) for mark in MARKS)
        votes += point - comma
        if abs(votes) >= 20:
            break
    return None if not votes else "." if votes > 0 else ","
