"""Values that a step takes only once, such as order ids: each call gets new ones, in this run and in any other."""

import re
import secrets
import uuid
from dataclasses import dataclass

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.pipeline.types import UUID_PATTERN


@dataclass(frozen=True)
class UniqueField:
    # The names that lead to it, through objects and lists.
    names: tuple[str, ...]
    # A text with {} where the new part goes. None keeps the form of the value that is there.
    template: str | None = None
    # Whether values that are equal within one call stay equal, as the order id of an order's parcels must.
    is_shared: bool = True


def with_unique_values(items: list[Json], fields: list[UniqueField]) -> list[Json]:
    for field in fields:
        renewed: dict[object, Json] = {}
        items = [_renewed(item, field.names, field, renewed) for item in items]
    return items


def _renewed(value: Json, names: tuple[str, ...], field: UniqueField, renewed: dict[object, Json]) -> Json:
    if isinstance(value, list):
        return [_renewed(child, names, field, renewed) for child in value]
    if names:
        if not isinstance(value, dict) or (names[0] not in value and field.template is None):
            return value
        return {**value, names[0]: _renewed(value.get(names[0]), names[1:], field, renewed)}
    if field.is_shared and isinstance(value, str | int | None):
        return renewed.setdefault(value, new_value(value, field.template))
    return new_value(value, field.template)


def new_value(old: Json, template: str | None = None) -> Json:
    is_uuid = isinstance(old, str) and re.fullmatch(UUID_PATTERN, old)
    if template in (None, "{}") and is_uuid:
        return str(uuid.uuid4())
    if template in (None, "{}") and type(old) is int:
        return 10**6 + secrets.randbelow(2**31 - 10**6)
    if template is not None:
        return template.replace("{}", str(10**14 + secrets.randbelow(9 * 10**14)))
    if not isinstance(old, str) or not old:
        return old
    if "@" in old:
        return f"{secrets.token_hex(5)}{old}"
    digits = re.search(r"\d{4,}(?=\D*$)", old)
    if digits and "://" not in old:
        # A reference such as ORD-10442 keeps its form.
        number = "".join(secrets.choice("123456789") for _ in digits[0])
        return f"{old[: digits.start()]}{number}{old[digits.end() :]}"
    return f"{old}{'/' if '.' in old else ''}{10**9 + secrets.randbelow(9 * 10**9)}"
