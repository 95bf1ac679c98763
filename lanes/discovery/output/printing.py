"""An expression as SymPy text, LaTeX and MathML. Inputs' names may be any text, and stay text."""

import builtins
import html
import keyword
import re

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

SHOWN_DIGITS = 6

_TAKEN = {*sympy.__all__, *keyword.kwlist, *dir(builtins)}
_LETTER_AND_NUMBER = re.compile(r"([A-Za-z])_?([0-9]*)")
_LATEX_SIGNS = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}


class Width(sympy.Symbol):
    """A Gaussian's width, named by its digits, so that SymPy does not multiply 2·s² out."""

    @property
    def number(self) -> sympy.Expr:
        value = float(self.name)
        return sympy.Integer(value) if value % 1 == 0 and value < 1e12 else sympy.Float(value)


def with_numbers(expression: sympy.Expr) -> sympy.Expr:
    return expression.xreplace({width: width.number for width in expression.atoms(Width)})


def ordered_terms(total: sympy.Expr) -> list[sympy.Expr]:
    """As a person writes them: b + x and 1 + exp(x), and no minus sign in front where that can be helped."""
    terms = total.as_ordered_terms()
    if len(terms) == 2 and terms[1].is_positive and (terms[0].is_Symbol or terms[0].func is sympy.exp):
        return terms[::-1]
    first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    return [first, *(term for term in terms if term is not first)]


class _Ordered(Printer):
    def _as_ordered_terms(self, total: sympy.Expr, order: object = None) -> list[sympy.Expr]:
        return ordered_terms(total)

    def _print_Width(self, width: Width) -> str:
        return self._print(width.number)


class _Text(_Ordered, StrPrinter):
    def __init__(self, digits: int | None) -> None:
        super().__init__()
        self.digits = digits

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number)) if self.digits is None else f"{float(number):.{self.digits}g}"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        readable = name.isidentifier() and name.isascii() and name not in _TAKEN
        return name if readable or self.digits else f"Symbol({name!r})"


def as_text(expression: sympy.Expr, digits: int | None = None) -> str:
    """At full precision, in a form that SymPy reads back; or with so many `digits`, for people only."""
    return _Text(digits).doprint(expression)


def _split(number: sympy.Float) -> tuple[str, int]:
    mantissa, _, exponent = f"{float(number):.{SHOWN_DIGITS}g}".partition("e")
    return mantissa, int(exponent or 0)


class _Latex(_Ordered, LatexPrinter):
    def _print_Width(self, width: Width) -> str:
        text = self._print(width.number)
        return rf"\left({text}\right)" if "^" in text else text

    def _print_Float(self, number: sympy.Float) -> str:
        mantissa, exponent = _split(number)
        return rf"{mantissa} \cdot 10^{{{exponent}}}" if exponent else mantissa

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "absolute") -> str:
        if match := _LETTER_AND_NUMBER.fullmatch(symbol.name):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else match[1]
        text = re.sub(r"[\\^~#$%&_{}]", lambda sign: _LATEX_SIGNS.get(sign[0], "\\" + sign[0]), symbol.name)
        return rf"\,\text{{{text}}}"


def as_latex(expression: sympy.Expr) -> str:
    return _Latex().doprint(expression).removeprefix(r"\,")


def as_mathml(expression: sympy.Expr, target: str) -> str:
    """`target = expression` as one <math> element for each term, so that a long formula wraps.

    Browsers typeset this without a library. SymPy's own MathML does not escape names.
    """
    first, *others = _terms(expression)
    parts = [f"{_name(target)}<mo>=</mo>{first}", *others]
    return "".join(f'<math displaystyle="true">{part}</math>' for part in parts)


def _name(name: str) -> str:
    if match := _LETTER_AND_NUMBER.fullmatch(name):
        return f"<msub><mi>{match[1]}</mi><mn>{match[2]}</mn></msub>" if match[2] else f"<mi>{match[1]}</mi>"
    return f"<mtext>{html.escape(name)}</mtext>"


def _terms(expression: sympy.Expr) -> list[str]:
    terms: list[str] = []
    for term in ordered_terms(expression):
        negative = term.could_extract_minus_sign()
        form = "infix" if terms else "prefix"
        sign = f'<mo form="{form}">{"−" if negative else "+"}</mo>' if negative or terms else ""
        terms.append(sign + _product(_negated(term) if negative else term))
    return terms


def _negated(term: sympy.Expr) -> sympy.Expr:
    number, rest = term.as_coeff_Mul()
    return sympy.Mul(-number, rest, evaluate=False) if rest.is_Add and number != -1 else -term


def _sum(expression: sympy.Expr) -> str:
    return f"<mrow>{''.join(_terms(expression))}</mrow>"


def _fenced(inside: str, left: str = "(", right: str = ")") -> str:
    # Without a maths font, brackets that may stretch grow with each level of nesting.
    tall = f'stretchy="{str("<mfrac>" in inside).lower()}"'
    return f'<mrow><mo form="prefix" {tall}>{left}</mo>{inside}<mo form="postfix" {tall}>{right}</mo></mrow>'


def _product(term: sympy.Expr) -> str:
    above, below = sympy.fraction(term, exact=True)

    def row(part: sympy.Expr) -> str:
        if below != 1 and part.is_Add:
            return _sum(part)
        gap = '<mspace width="0.2em"></mspace>'
        return f"<mrow>{gap.join(map(_factor, part.as_ordered_factors()))}</mrow>"

    return f"<mfrac>{row(above)}{row(below)}</mfrac>" if below != 1 else row(above)


def _factor(factor: sympy.Expr) -> str:
    if isinstance(factor, Width):
        return f'<mrow><mo form="infix">·</mo>{_factor(factor.number)}</mrow>'
    if factor.is_Symbol or factor is sympy.pi:
        return _name(factor.name) if factor.is_Symbol else "<mi>π</mi>"
    if factor.is_Number:
        mantissa, exponent = _split(factor) if factor.is_Float else (str(factor), 0)
        power = f"<mo>·</mo><msup><mn>10</mn><mn>{exponent}</mn></msup>".replace("-", "−")
        return f"<mrow><mn>{mantissa}</mn>{power if exponent else ''}</mrow>"
    if factor.is_Pow and factor.exp == sympy.S.Half:
        # Without a maths font, the bar would cut through the letters.
        return f'<msqrt><mspace height="0.85em"></mspace>{_sum(factor.base)}</msqrt>'
    if factor.is_Pow:
        base = _factor(factor.base) if factor.base.is_Symbol else _fenced(_sum(factor.base))
        return f"<msup>{base}{_sum(factor.exp)}</msup>"
    if factor.is_Add or factor.is_Mul:
        return _fenced(_sum(factor))
    if isinstance(factor, sympy.Heaviside):
        return f"<mrow><mi>step</mi>{_fenced(_sum(factor.args[0]))}</mrow>"
    inside = "<mo>,</mo>".join(map(_sum, factor.args))
    if isinstance(factor, sympy.Abs):
        return _fenced(inside, "|", "|")
    name = "exp" if factor is sympy.E else type(factor).__name__.lower()
    return f"<mrow><mi>{name}</mi>{_fenced(inside or '<mn>1</mn>')}</mrow>"
