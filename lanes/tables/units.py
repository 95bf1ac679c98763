"""What looks like a unit, in a row of its own or behind a number."""

import re

import numpy as np

_SYMBOL = (
    r"[pnµμumcdhkMG]?(m|g|s|l|L|A|V|W|J|N|K|Pa|Hz|Wh|Ah|Ω|[Oo]hm|M|S|T|eV|mol|bar|cal|Da|Gy|Sv|Bq)|min|h|d|hrs?|sec|yr"
    r"|deg ?[CF]?|[CF]|rad|pp[mbt]|rpm|dBm?|USD|EUR|[$€£]|a\.?u\.?|psi|atm|mmHg|Torr|lbs?|ft|in|Nm|cP"
    r"|(?i:(milli|centi|kilo)?(second|minute|hour|day|year|met(re|er)|lit(re|er)|gram|volt|watt|joule|newton)s?"
    r"|kelvin|celsius|degrees?|percent|counts?)|[A-Z]{1,2}U"
)
UNIT = re.compile(rf"[\[(].*[\])]|[-–1]|units?|[^(\[]*[/°²³%].*|(({_SYMBOL})(\^?-?[1-4])?([ ·*]|$))+")
_QUANTITY = re.compile(r"[-+−]?[0-9][0-9.,]*\s?([^\W\d]\S*|°\w?)")


def shared_unit(cells: np.ndarray) -> str:
    """Return the unit that stands behind the number in every cell, as in "5.7 mg/L", or else ""."""
    units = set()
    for cell in cells:
        units.add(found[1] if (found := _QUANTITY.fullmatch(cell)) else "")
        if "" in units or len(units) > 1:
            return ""
    return "".join(filter(UNIT.fullmatch, units))
