"""The classes that a step runs, and the texts and numbers that they use."""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from pytest_tpf.build.class_file import ClassFile, Constant, DamagedClass, Member, Reference
from pytest_tpf.build.own_classes import OwnClass
from pytest_tpf.contract.secrets import is_secret_name, secret_fields
from pytest_tpf.contract.shapes import name_key, service_key

_ROLE = re.compile(r"(Reactive)?(Service|Resource|Step|Handler|Function|Operator)$")
# What compilers and Lombok write into these has nothing to do with the step's rules.
_BOILERPLATE = ("toString", "hashCode", "equals", "$values", "$deserializeLambda$")
_TAKES_A_PATTERN = ("matches", "compile", "split", "replaceAll", "replaceFirst")
_LOOKS_INSIDE = ("startsWith", "endsWith", "contains", "indexOf", "lastIndexOf", "replace")
_COMPARES = ("equals", "equalsIgnoreCase", "contentEquals")
_GIVES_A_TEXT = ("Ljava/lang/String;", "()Ljava/lang/String;")
_REPORTS = re.compile(r".*(Exception|Error|Log|Logger)")
_READS_THE_CLOCK = ("now", "currentTimeMillis", "systemUTC", "systemDefaultZone", "getInstance")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,9})?")
_LONGEST_TEXT, _MOST_WORDS = 60, 3


@dataclass
class Constants:
    """Each in the order of the code, and as a dict so that it is there once."""

    # Whole values, those that the code compares with or looks for inside another, and regular expressions.
    texts: dict[str, None] = field(default_factory=dict)
    compared: dict[str, None] = field(default_factory=dict)
    parts: dict[str, None] = field(default_factory=dict)
    patterns: dict[str, None] = field(default_factory=dict)
    numbers: dict[int | Decimal, None] = field(default_factory=dict)
    reads_clock: bool = False


def simple_name(name: str) -> str:
    return re.split("[/$]", name)[-1]


def classes_of(step: str, input_type: str, classes: Sequence[OwnClass]) -> list[OwnClass]:
    """Those that its service or resource leads to, the nearest first. If none is named after it, all."""
    by_name = {one.name: one for one in classes}
    named = {one.name: _named_in(one) & by_name.keys() for one in classes}
    reached = [name for name in by_name if service_key(_ROLE.sub("", simple_name(name))) == service_key(step)]
    if not reached:
        return list(classes)
    # TPF finds a mapper by its types, so nothing names it.
    mapper = name_key(f"{input_type.removesuffix('Dto')}Mapper")
    reached += [name for name in by_name if name_key(simple_name(name)) == mapper]
    for name in reached:
        subtypes = (one.name for one in classes if name in (one.parsed.parent, *one.parsed.interfaces))
        reached += sorted({*named[name], *subtypes}.difference(reached))
    return [by_name[name] for name in reached]


def _named_in(one: OwnClass) -> set[str]:
    """A class file spells out each class that it uses: alone after its length, or as Lcom/shop/Order; in a type."""
    names = {found.decode() for found in re.findall(rb"[\w$]+(?:/[\w$]+)+", one.data)}
    return names | {
        name[start:] for name in names for start in (1, name.find("L") + 1, name.find("L", 1) + 1)
    }


def constants_in(classes: Sequence[OwnClass]) -> Constants:
    found = Constants()
    secrets: set[Constant | None] = set()
    for parsed in (one.parsed for one in classes):
        with suppress(DamagedClass):
            secrets |= {one.value for one in parsed.fields if is_secret_name(one.name)}
            for method in (one for one in parsed.methods if one.name not in _BOILERPLATE):
                _add_those_of(parsed, method, found)
    # An input is written to the recording, and may be sent to a deployed stage.
    for texts in (found.texts, found.compared, found.parts):
        for text in [one for one in texts if one in secrets or any(secret_fields([one]))]:
            del texts[text]
    return found


def _add_those_of(parsed: ClassFile, method: Member, found: Constants) -> None:
    operands = list(parsed.operands(method))
    called = {one.name for one in operands if isinstance(one, Reference)}
    found.reads_clock |= not called.isdisjoint(_READS_THE_CLOCK)
    hashes = {_java_hash(one) for one in operands if isinstance(one, str) and "hashCode" in called}
    runs = list(_with_users(operands))
    for (constants, user), (_, then) in zip(runs, [*runs[1:], runs[-1]], strict=True):
        if _REPORTS.fullmatch(user.owner):
            constants = [one for one in constants if not isinstance(one, str) or " " not in one]
        if user[:2] == ("java/time/LocalDate", "of"):
            with suppress(TypeError, ValueError, OverflowError):
                constants = [str(datetime.date(*constants[-3:]))]  # type: ignore[arg-type]
        for at, constant in enumerate(constants, 1):
            takes_it = user.name if at == len(constants) or user.name.startswith("replace") else ""
            # As in "GOLD".equals(order.tier()).
            takes_it = then.name if then.name in _COMPARES and user.descriptor in _GIVES_A_TEXT else takes_it
            if isinstance(constant, str):
                _add_text(constant, takes_it, found)
            # A switch on a text is one on its hash.
            elif constant not in hashes:
                found.numbers[constant] = None
                if type(constant) is int and 32 < constant < 127 and called & {"charAt", "indexOf"}:
                    found.parts[chr(constant)] = None


def _java_hash(text: str) -> int:
    unsigned = sum(ord(one) * pow(31, at, 2**32) for at, one in enumerate(reversed(text)))
    return (unsigned + 2**31) % 2**32 - 2**31


def _with_users(operands: list[Constant | Reference]) -> Iterator[tuple[list[Constant], Reference]]:
    """Each run of constants, with the method or field that comes next, and so most likely takes them."""
    run: list[Constant] = []
    for one in [*operands, Reference("")]:
        if isinstance(one, Reference):
            yield run, one
            run = []
        else:
            run.append(one)


def _add_text(text: str, takes_it: str, found: Constants) -> None:
    if takes_it in _TAKES_A_PATTERN:
        found.patterns[text] = None
    elif not (text.strip() and text.isprintable() and len(text) <= _LONGEST_TEXT):
        # Such as the recipe of a concatenation.
        return
    elif takes_it in _LOOKS_INSIDE:
        found.parts[text] = found.texts[text] = None
    elif takes_it in _COMPARES:
        found.compared[text] = None
    elif _NUMBER.fullmatch(text) and takes_it in ("<init>", ""):
        found.numbers[Decimal(text)] = None
    elif len(text.split()) < _MOST_WORDS:
        found.texts[text] = None
