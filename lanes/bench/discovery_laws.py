"""Laws as a handbook would tabulate them: on a regular grid, and rounded.

`LAWS` and `HELD_BACK` were fixed together, and the search was then tuned on the first. Do not tune on the
second: that would spoil its figure. `LURES` are tables that a wrong formula fits to the last digit. Most are
beyond the search, and all that is asked there is that it does not say `exact`.
"""

from typing import NamedTuple


class Law(NamedTuple):
    """Each input runs from `low` to `high`. `written` is the format of the target's numbers."""

    formula: str
    low: float
    high: float
    written: str


LAWS = (
    Law("5*exp(-x/2.2)", 0, 10, ".3f"),
    Law("20 + 65*exp(-0.12*x)", 0, 30, ".2f"),
    Law("12*(1 - exp(-x/3.3))", 0, 10, ".3f"),
    Law("100*exp(0.05*x)", 0, 20, ".2f"),
    Law("1013.25*exp(-x/8.4)", 0, 10, ".2f"),
    Law("3*2**(x/4)", 0, 10, ".3f"),
    Law("0.8*exp(-1.5*x)", 0, 2, ".3f"),
    Law("2.5*log(x) + 1", 1, 11, ".3f"),
    Law("20*log(x)/log(10)", 10, 110, ".2f"),
    Law("4*log(1 + 0.5*x)", 0, 10, ".3f"),
    Law("7 - 1.3*log(x + 2)", 0, 20, ".2f"),
    Law("x*log(x)", 1, 6, ".3f"),
    Law("10*log(x)/x", 1, 21, ".3f"),
    Law("6*x*exp(-0.7*x)", 0, 8, ".3f"),
    Law("5e4*exp(-2400/x)", 280, 480, ".2f"),
    Law("10*exp(-x**2/8)", 0, 6, ".3f"),
    Law("4*exp(-(x - 3)**2/1.5)", 0, 7, ".2f"),
    Law("50/(1 + exp(-0.8*(x - 5)))", 0, 10, ".2f"),
    Law("8*exp(-1.2*x) + 3*exp(-0.15*x)", 0, 10, ".3f"),
    Law("30*exp(-4*exp(-0.5*x))", 0, 12, ".2f"),
    Law("3*exp(-0.25*x)*cos(2*x)", 0, 10, ".3f"),
    Law("2*cosh(x/2)", -4, 4, ".3f"),
    Law("9*exp(-(x/4)**1.5)", 0, 10, ".3f"),
    Law("3*tanh(0.6*x)", 0, 4, ".3f"),
    Law("2.006*sqrt(x)", 0.2, 5.2, ".3f"),
    Law("sqrt(9 + x**2)", 0, 10, ".3f"),
    Law("14*x/(2.5 + x)", 0, 20, ".2f"),
    Law("1.5 + 12*x - 4.9*x**2", 0, 2.5, ".2f"),
    Law("250*exp(-0.4*x)", 0, 20, ".4g"),
    Law("3*x*exp(-y/4)", 1, 11, ".3f"),
)

HELD_BACK = (
    Law("7.4*exp(-x/1.7)", 0, 6, ".2f"),
    Law("4 - 22*exp(-0.035*x)", 0, 100, ".3f"),
    Law("1500*1.04**x", 0, 25, ".2f"),
    Law("0.02*(exp(x/0.13) - 1)", 0, 0.8, ".3f"),
    Law("80*0.5**(x/5.27)", 0, 10, ".2f"),
    Law("55*(1 - exp(-0.18*x))", 0, 5, ".2f"),
    Law("61.5*log(x/4)/log(10)", 1, 51, ".2f"),
    Law("2.9*log(1 + x/1.2)", 0, 15, ".2f"),
    Law("0.4*x + 3*log(x)", 0.5, 10.5, ".3f"),
    Law("log(x)**2", 1, 31, ".3f"),
    Law("12/log(x)", 2, 22, ".3f"),
    Law("5*log(1 + x**2)", 0, 5, ".3f"),
    Law("2*log(1 + exp(x))", -5, 5, ".3f"),
    Law("4*x**2*exp(-x)", 0, 10, ".3f"),
    Law("9*x**2*exp(-x**2/3)", 0, 5, ".3f"),
    Law("15*(exp(-0.2*x) - exp(-1.1*x))", 0, 12, ".2f"),
    Law("6.11*exp(17.3*x/(237 + x))", 0, 100, ".2f"),
    Law("40*exp(-0.6*x)/x", 0.5, 5.5, ".3f"),
    Law("2*x + 9*exp(-0.9*x)", 0, 5, ".3f"),
    Law("1 + 6*exp(-(x + 1)**2/5)", -6, 4, ".3f"),
    Law("900/(1 + 40*exp(-0.3*x))", 0, 25, ".2f"),
    Law("10/(exp(x/2) - 1)", 0.5, 8.5, ".3f"),
    Law("20*exp(-1.4*sqrt(x))", 0, 10, ".3f"),
    Law("1.5*sinh(0.8*x)", 0, 4, ".3f"),
    Law("8*exp(-0.1*x)*sin(1.3*x + 0.5)", 0, 20, ".2f"),
    Law("70*x**0.75", 1, 101, ".2f"),
    Law("331.3*sqrt(1 + x/273.15)", -50, 450, ".2f"),
    Law("10/sqrt(1 + (x/3)**2)", 0, 12, ".3f"),
    Law("100*x**2.8/(26**2.8 + x**2.8)", 0, 100, ".2f"),
    Law("2.5*x*log(y)", 1, 6, ".3f"),
)

LURES = (
    Law("sqrt(1 + x)", 0, 0.01, ".17g"),
    Law("tanh(x)", -0.05, 0.05, ".17g"),
    Law("1/sqrt(1 - x**2)", 0, 0.05, ".17g"),
    Law("x*tanh(y/200)", 1, 5, ".17g"),
    Law("x*sqrt(1 + y/3000)", 1, 5, ".17g"),
    Law("atan(x)", 0, 0.1, ".17g"),
    Law("asin(x)", -0.2, 0.2, ".17g"),
    Law("tan(x)", 0, 0.3, ".6f"),
    Law("sqrt(100 + x)", 0, 10, ".3f"),
    Law("10*tanh(x)", 0, 0.5, ".3f"),
    Law("50*exp(-x/40)", 0, 5, ".2f"),
    Law("100*log(x)", 20, 25, ".2f"),
    Law("4*atan(x)", 0, 3, ".2f"),
    Law("4*atan(x)", 0, 3, ".3f"),
    Law("5*erf(x)", 0, 2, ".3f"),
    Law("erf(x)", -2, 2, ".2f"),
    Law("3*besselj(0, x)", 0, 3, ".3f"),
    Law("gamma(x)", 1, 4, ".3f"),
    Law("10*asinh(x)", 0, 2, ".2f"),
    Law("loggamma(x)", 5, 25, ".3f"),
)
