"""Further targets for discovery, each with the range that its inputs are drawn from.

`TUNING` was fixed before the search was written, and the search was then developed against it. `FRESH` was
fixed afterwards, before any of it was tried. Do not tune on it: that would spoil its figure. The two `LEAPS`
sets, of quotients and several slow waves, were both fixed before `leaps.py` was written, which was tuned on
the first. The second was recovered in full on its first run; the form of one result then prompted the long
division.
"""

from typing import NamedTuple


class Challenge(NamedTuple):
    family: str
    formula: str
    low: float
    high: float


TUNING = (
    Challenge("wave", "2.5*sin(3*x1 + 0.7) - 1", 0, 10),
    Challenge("wave", "40*cos(0.02*x1) + 1000", 200, 1200),
    Challenge("wave", "0.003*sin(1.7*x1 - 0.6*x2 + 2)", -5, 5),
    Challenge("wave", "sin(x1) + 0.4*sin(3.3*x1 + 1)", 0, 12),
    Challenge("wave", "3*sin(2*x1 + 1)*cos(0.5*x2)", -4, 4),
    Challenge("wave", "sin(x1 + 2*x2 - x3 + 0.5*x4)", 0, 4),
    Challenge("wave", "2*sin(700*x1) - cos(1100*x2 + 0.3) + 5", 0, 0.02),
    Challenge("wave", "sin(25*x1)", 0, 10),
    Challenge("kink", "abs(x1 - 3)", 0, 10),
    Challenge("kink", "min(2*x1, x2 + 1)", -5, 5),
    Challenge("kink", "3*max(x1 - 2*x2 + 1, 0) - 7", -3, 3),
    Challenge("kink", "max(x1, max(x2, x3))", 0, 10),
    Challenge("kink", "abs(x1 - x2) + 0.5*abs(x3 - 400)", 100, 900),
    Challenge("kink", "min(max(x1, -1), 2)", -4, 4),
    Challenge("kink", "abs(sin(x1))", 0, 10),
    Challenge("kink", "min(x1*x2, 10)", 0, 6),
    Challenge("power", "4.2*x1^1.5", 0.5, 20),
    Challenge("power", "x1/x2", 1, 10),
    Challenge("power", "6.674e-11*x1*x2/x3^2", 1000, 9000),
    Challenge("power", "2*pi*sqrt(x1/x2)", 0.5, 5),
    Challenge("power", "0.7*x1^0.3*x2^0.7*x3^-1.2 + 12", 1, 8),
    Challenge("power", "x1*x2*x3", -3, 3),
    Challenge("power", "x1^3 - 2*x1", -3, 3),
    Challenge("power", "sqrt(x1^2 + x2^2)", 0, 5),
    Challenge("sum", "sin(2*x1) + 0.3*x2", 0, 10),
    Challenge("sum", "x1*x2 + 5*sin(x1)", 0, 10),
    Challenge("sum", "abs(x1 - 2) + cos(3*x2)", -5, 5),
    Challenge("sum", "0.1*x1^2 + sin(3*x1)", 0, 10),
    Challenge("sum", "max(x1, x2) + x3^1.5", 0.5, 6),
    Challenge("sum", "x1/x2 + 2*sin(x3) - max(x4 - 3, 0)", 1, 7),
    Challenge("sum", "1e6 + 300*sqrt(x1) - 800*sin(0.1*x2)", 10, 200),
    Challenge("sum", "x1*x2 + x3*x4", -2, 2),
    Challenge("other", "3*exp(-0.5*x1) + 1", 0, 6),
    Challenge("other", "2*log(x1) - x2", 0.5, 9),
    Challenge("other", "x1*sin(x2)", 0, 8),
    Challenge("other", "exp(-0.3*x1)*sin(2*x1)", 0, 10),
)

FRESH = (
    Challenge("wave", "-7.3*cos(1.37*x1 - 2.2) + 250", -20, 20),
    Challenge("wave", "1e-5*sin(4500*x1 + 0.4)", 0.01, 0.03),
    Challenge("wave", "12*sin(0.31*x1 + 0.77*x2 - 0.52*x3 + 1)", 100, 130),
    Challenge("wave", "sin(x1) + sin(2*x1)/2 + sin(3*x1)/3", 0, 9),
    Challenge("wave", "cos(x1 - x2) - 0.2*sin(4*x1 + x2)", -3, 5),
    Challenge("wave", "sin(1.3*x1) + cos(0.7*x2) - sin(2.1*x3 + 1) + 2*cos(x4)", 0, 10),
    Challenge("wave", "5*cos(0.013*x1)*cos(0.021*x2 + 1) - 3", 0, 900),
    Challenge("wave", "2*sin(0.4*x1 + 0.2)", 0, 3),
    Challenge("kink", "4*abs(0.3*x1 + 1.9*x2 - x3 - 5) - 100", 0, 8),
    Challenge("kink", "max(3*x1 - 2, max(1 - x1, 0.5*x1 + 1.2))", -3, 4),
    Challenge("kink", "min(x1 + x2, x3 - 0.5*x4)", -50, 50),
    Challenge("kink", "max(x1 - 5200, 0)*0.42 + max(x1 - 1100, 0)*0.14", 0, 9000),
    Challenge("kink", "max(min(x1, x2), x3)", 0, 1),
    Challenge("kink", "abs(x1 + x2) - abs(x1 - x2)", -2, 2),
    Challenge("kink", "min(cos(x1), 0.8*sin(1.5*x2))", 0, 12),
    Challenge("kink", "1e4*max(0.002 - x1, 0)", 0, 0.02),
    Challenge("power", "8.314*x1*x2/x3", 0.2, 40),
    Challenge("power", "0.023*x1^0.8*x2^0.4", 10, 50000),
    Challenge("power", "3e8/x1^2.7 - 40", 20, 90),
    Challenge("power", "x1^4*x2/(8*x3)", 0.5, 3),
    Challenge("power", "-2*x1^2*x2^3 + 9", -4, 4),
    Challenge("power", "x1^-12 - x1^-6", 0.95, 2.5),
    Challenge("power", "(x1*x2*x3)^(1/3)", 0, 100),
    Challenge("power", "1.7*x1^1.2*x2^-0.6 + 0.4*x2^2.3", 1, 6),
    Challenge("sum", "0.02*x1^2.5 + 3*sin(1.9*x2) + abs(x3 - 6)", 1, 12),
    Challenge("sum", "sqrt(x1) + 0.3*sin(5*x1) - max(x1 - 7, 0)", 0, 10),
    Challenge("sum", "x1*x2^2/50 + min(x1, x2)", 0, 10),
    Challenge("sum", "100/x1 + 4*cos(x1 + x2) + 0.7*x2", 2, 15),
    Challenge("sum", "x1^3/20 - abs(x2) + sin(x3 - x4)", -4, 4),
    Challenge("sum", "5e-4*x1*x2 + 2e3*sin(0.004*x3) - 3*max(x1 - x3, 0)", 1000, 5000),
    Challenge("sum", "x1^2 + 0.01*sin(6*x2)", 0, 10),
    Challenge("sum", "max(x1, 2*x2) - x1^0.5*x2^1.5 + 2*sin(3*x1)", 0.5, 5),
)

LEAPS_TUNING = (
    Challenge("quotient", "x1/(1 + x1)", 0, 5),
    Challenge("quotient", "x1*x2/(x1 + x2)", 1, 9),
    Challenge("quotient", "(x1 + x2)/(1 + x1*x2)", 0, 0.9),
    Challenge("quotient", "(2*x1 + 1)/(x1^2 + 3)", -4, 4),
    Challenge("quotient", "(x1 - x2)/(x1 + x2)", 1, 5),
    Challenge("quotient", "1/(1 + x1^2 + x2^2)", -2, 2),
    Challenge("quotient", "(x1*x2 + x3*x4)/(x1 + x3)", 1, 5),
    Challenge("quotient", "300*x1/(40 + x1 + 0.02*x1^2) + 7", 0, 200),
    Challenge("quotient", "x1^2/(4 + x1^2)", 0, 8),
    Challenge("quotient", "(x1 + 3)/(x2 + x3)", 1, 6),
    Challenge("wave", "sin(x1) + 0.5*sin(1.4*x1 + 1)", 0, 6),
    Challenge("wave", "2*sin(0.5*x1) - cos(0.9*x1)", 0, 5),
    Challenge("wave", "sin(x1) + sin(1.5*x1) + sin(2.2*x1 + 0.3)", 0, 7),
    Challenge("wave", "3*sin(0.02*x1 + 1) + sin(0.031*x1) + 50", 100, 300),
    Challenge("wave", "sin(0.7*x1) + 0.3*cos(1.6*x1) + 0.5*x2", 0, 4),
    Challenge("wave", "sin(x1) - 0.8*sin(1.1*x1 + 2)", 0, 20),
    Challenge("wave", "sin(x1)*sin(0.3*x1)", 0, 6),
    Challenge("wave", "cos(0.6*x1) + 0.5*cos(1.2*x1) + 0.25*cos(1.8*x1)", -4, 4),
)

LEAPS_FRESH = (
    Challenge("quotient", "(3*x1 - 2)/(0.5*x1 + 4)", 0, 10),
    Challenge("quotient", "x1*x2/(2 + x1 + 3*x2)", 0, 6),
    Challenge("quotient", "(x1^2 - x2^2)/(x1^2 + x2^2)", 1, 4),
    Challenge("quotient", "1/(1/x1 + 1/x2 + 1/x3)", 1, 10),
    Challenge("quotient", "5/(1 + (x1 - 2)^2)", -3, 7),
    Challenge("quotient", "(x1 + 2*x2)/(x3 + 0.5*x4 + 1)", 0, 3),
    Challenge("quotient", "(1 + 0.004*x1)/(1 + 0.001*x1 + 2e-6*x1^2)", 0, 1500),
    Challenge("quotient", "x1/(x1 + x2) + x3", 1, 4),
    Challenge("wave", "1.5*sin(0.8*x1 + 0.2) + sin(1.3*x1 - 1)", 0, 5),
    Challenge("wave", "cos(x1) - 2*sin(0.45*x1) + 4", -3, 4),
    Challenge("wave", "sin(2*x1) + 0.7*sin(2.9*x1 + 1) - 0.4*cos(4.1*x1)", 0, 4),
    Challenge("wave", "10*sin(300*x1) + 6*cos(470*x1 + 0.5)", 0, 0.02),
    Challenge("wave", "sin(x1) + sin(1.7*x1) + cos(2*x2)", 0, 5),
    Challenge("wave", "sin(0.3*x1) + 0.2*sin(0.75*x1 + 2) + 0.1*x1", 0, 14),
    Challenge("wave", "4*cos(0.11*x1)*cos(0.05*x1 + 1)", 0, 50),
    Challenge("wave", "sin(x1) + 0.6*sin(1.25*x1) + 0.3*sin(1.6*x1)", 0, 12),
)
