"""One-token changes to a Java source file."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

_TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | ^(?:import|package)\ [^\n]* | new\ Refusal\([^\n]* | enum\ [^\n]*
      | (?P<token> "[^"\n]*" | (?<=\ )(?:[<>=!+-]=|&&|\|\||[<>+*/-])(?=\ ) | !(?=\w) | \b\d[\d.]*L?\b
                 | \b[A-Z]\w+\.[A-Z_]{3,}\b | (?<=[.@])\w+(?=\(|\ ) )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_SWAPS = (
    "< <=, > >=, == !=, && ||, + -, * /, += -=, min max, add subtract, isBefore isAfter, startsWith endsWith, "
    "ceil floor, Positive PositiveOrZero, BigDecimal.ZERO BigDecimal.ONE, RoundingMode.HALF_UP RoundingMode.HALF_EVEN, "
    "RoundingMode.DOWN RoundingMode.UP, DayOfWeek.SUNDAY DayOfWeek.SATURDAY"
)
_OTHER = {one: other for pair in _SWAPS.split(", ") for one, other in (pair.split(), pair.split()[::-1])} | {
    "!": ""
}


@dataclass(frozen=True)
class Mutant:
    line: int
    column: int
    before: str
    after: str
    source: str

    @property
    def place(self) -> str:
        return f"{self.line}:{self.column}"


def mutants_of(source: str) -> list[Mutant]:
    """One for each token that has one, in an order that nobody chose."""
    return sorted(
        _mutants(source), key=lambda one: hashlib.sha256(f"{one.place} {one.before}".encode()).digest()
    )


def _mutants(source: str) -> Iterator[Mutant]:
    enums = {name: re.findall(r"\w+", body) for name, body in re.findall(r"enum (\w+) \{(.*?)\}", source)}
    for found in _TOKEN.finditer(source):
        if (token := found["token"]) and (after := _changed(token, enums)) is not None:
            start, end = found.span()
            line, column = source.count("\n", 0, start) + 1, start - source.rfind("\n", 0, start)
            yield Mutant(line, column, token, after, source[:start] + after + source[end:])


def _changed(token: str, enums: dict[str, list[str]]) -> str | None:
    owner, _, constant = token.partition(".")
    if owner in enums:
        return f"{owner}.{enums[owner][enums[owner].index(constant) - 1]}"
    # A number, alone or in a text, or a regular expression's last count, grows by one in its last digit.
    if number := re.fullmatch(r'("?|".*[{,])(\d[\d.]*)(L?|"|\}")', token):
        value = Decimal(number[2])
        return f"{number[1]}{value + Decimal(1).scaleb(int(value.as_tuple().exponent))}{number[3]}"
    if re.fullmatch(r'"\w+"', token):
        return f'{token[:-2]}{"Q" if token[-2].isupper() else "q"}"'
    return _OTHER.get(token)
