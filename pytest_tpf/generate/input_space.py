"""A step's inputs as Hypothesis strategies. Its types and pins narrow them, and so does what it is seen to serve."""

import itertools
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import partial

from hypothesis import strategies as st

from pytest_tpf.contract.fields import ITEM_COUNT, LENGTH, VALUES, Field
from pytest_tpf.contract.jsonvalue import Json, JsonPath, replaced, show
from pytest_tpf.contract.secrets import is_secret_path
from pytest_tpf.contract.shapes import DEFAULT_MAX_ITEMS
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate import ids
from pytest_tpf.generate.boundary_values import BoundaryItem, boundary_value, of_length
from pytest_tpf.generate.dictionary import NO_DICTIONARY, Dictionary, keeps_constraints
from pytest_tpf.generate.domain import Domain, Freedom, Number
from pytest_tpf.generate.ordinary_values import ordinary_value, placeholder
from pytest_tpf.generate.plausible import plausible_values
from pytest_tpf.generate.rules import Rules, allowed_values, bounds_of
from pytest_tpf.generate.samples import asks_for_trouble, names_a_place, sample
from pytest_tpf.generate.sampling import between, chance, pick
from pytest_tpf.generate.tricky_values import EVERYDAY, kind_of
from pytest_tpf.pipeline.types import DISCRIMINATOR, INTEGER_RANGES, FieldType, PayloadType

# A longer list in an accepted input is a document, of which only the start is used.
_LONGEST_VARIED_LIST = 40
# Hypothesis limits the choices in one example.
_MOST_ITEMS_DRAWN, _MOST_VALUES_DRAWN = 25, 500
_LARGEST_ORDINARY_NUMBER = 100_000

# Gives the value for one place in a payload, from the field's domain, the value that is there, and its item.
_Fill = Callable[[Domain, Json, BoundaryItem], Json]


class InputSpace:
    """Its payloads hold placeholders for ids. `with_fresh_ids` makes one ready to send."""

    def __init__(
        self,
        type: PayloadType,
        accepted: Json,
        rules: Rules,
        fans_out: bool,
        tracers: ids.Tracers,
        dictionary: Dictionary = NO_DICTIONARY,
    ) -> None:
        self.root = FieldType("list", item=type.as_field()) if isinstance(accepted, list) else type.as_field()
        self.domains: dict[Field, Domain] = {}
        self.fans_out, self.dictionary = fans_out, dictionary
        self._type, self._rules, self._tracers = type, rules, tracers
        self._accepted = accepted
        # The accepted input, with a value in each plain field that it leaves out.
        self._filled = accepted
        for name, value in (
            {} if type.variants else plausible_values(dictionary.type or type, {})[0]
        ).items():
            if not isinstance(value, dict | list) and not self.is_held(Field([name])):
                self._filled = Field([name]).map(self._filled, partial(_or_else, value))
        self.add(self._filled)

    def is_held(self, field: Field) -> bool:
        """Pins, secrets, fields that may ask a step to fail, and what says which variant an item is."""
        rules = (self._rules.get(Field(field[:end]).dotted) for end in range(1, len(field) + 1))
        is_pinned = any(rule and (len(rule.choices) == 1 or rule.unique) for rule in rules)
        is_tag = field.name == DISCRIMINATOR and bool(field.parent or self._type.variants)
        return not field or is_pinned or is_tag or is_secret_path(field) or any(map(asks_for_trouble, field))

    def add(self, payload: Json) -> None:
        """Gives each field of a valid input a domain, if it has none."""
        domains = dict(self.domains)
        for field, value in self.values_in(payload):
            if field not in domains and value is not None and not self.is_held(field):
                domains[field] = self.domain_of(field, value)
        # Replaced whole, since another step's thread may be reading it.
        self.domains = domains

    def values_in(
        self, value: Json, found: FieldType | None = None, at: Field | None = None
    ) -> Iterator[tuple[Field, Json]]:
        """Each plain value, and the length of each list."""
        found, at = found or self.root, at or Field()
        if isinstance(value, list):
            yield at / LENGTH, len(value)
            for child in value[:_LONGEST_VARIED_LIST]:
                yield from self.values_in(child, found.element, at)
        elif isinstance(value, dict):
            for name, child in value.items():
                # A secret in a map keeps its name, so that no other value is made from it.
                is_entry = found.kind == "map" and not is_secret_path((name,))
                yield from self.values_in(child, found.child(name), at / (VALUES if is_entry else name))
        else:
            yield at, value

    def domain_of(self, field: Field, like: Json) -> Domain:
        found, rule = self.root.at(field), self._rules.get(field.dotted)
        choices = [] if field.is_length else (allowed_values(rule) if rule else []) or list(found.choices)
        low, high = (0, 10**6) if field.is_length else INTEGER_RANGES.get(found.kind, (-(10**30), 10**30))
        for least, most in ((found.low, found.high), bounds_of(rule) if rule else (None, None)):
            low, high = low if least is None else max(low, least), high if most is None else min(high, most)  # type: ignore[assignment]
        served = (like, like) if is_number(like) else (0, 0)
        return Domain(
            field, found, like, choices, (low, high), self.dictionary.constraints_on(field), served=served
        )

    @property
    def varying(self) -> list[Domain]:
        return [domain for domain in self.domains.values() if domain.freedom is not Freedom.FIXED]

    @property
    def id_fields(self) -> list[Field]:
        return [domain.field for domain in self.domains.values() if domain.is_id]

    @property
    def base(self) -> Json:
        """The accepted input with ids of its own, and a value in each field that may vary."""
        payload = self._accepted
        for domain in self.varying:
            if domain.is_id:
                payload = self.with_id_placeholder(payload, domain)
            elif not domain.field.is_length:
                payload = domain.field.copy(self._filled, payload)
            elif domain.like > _LONGEST_VARIED_LIST:
                payload = self.resized(payload, domain.field, 4)
        return payload

    def with_id_placeholder(self, payload: Json, domain: Domain) -> Json:
        value = placeholder(domain)
        return domain.field.set(payload, ids.shared_by_items(value) if domain.is_shared else value)

    def with_quantity(self, payload: Json, domain: Domain, amount: Number) -> Json:
        """With that number in a field, or that length of its list or text."""
        if domain.field.is_length:
            return self.resized(payload, domain.field, int(amount))
        return domain.field.set(
            payload, of_length(placeholder(domain), int(amount)) if domain.is_prose else amount
        )

    def with_fresh_ids(self, payload: Json, but: Collection[Field] = ()) -> Json:
        """The same content, from another caller."""
        renewals: dict[str, str] = {}
        for domain in (self.domains[field] for field in self.id_fields if field not in but):

            def renewed(value: Json, domain: Domain = domain) -> Json:
                if isinstance(value, str) and value in self.dictionary.known:
                    return value
                if not (isinstance(value, str) and domain.is_opaque) or ids.TRACER.search(value):
                    return self._tracers.renewed(value, renewals)
                new = ids.with_new_digits(value)
                return (
                    new if value == domain.like and not domain.is_shared else renewals.setdefault(value, new)
                )

            payload = domain.field.map(payload, renewed)
        return payload

    def resized(self, payload: Json, field: Field, length: int) -> Json:
        """With each list in that field cut, or its items repeated."""
        payload = field.map(payload, lambda items: items and [items[at % len(items)] for at in range(length)])
        for domain in self.varying:
            if (
                domain.form == "integer"
                and domain.field.parent == field.parent
                and names_a_place(domain.field.name)
            ):
                places = itertools.count(domain.like)
                payload = domain.field.map(payload, lambda _, places=places: next(places))  # type: ignore[misc]
        return payload

    def ordinary(self, length: int | None = None, of: Field = ITEM_COUNT) -> st.SearchStrategy[Json]:
        """Every field that may vary does. `length` is that of the stream, or of the list that `of` names."""
        lengths = {of: min(length, _MOST_ITEMS_DRAWN)} if length else {}
        inputs = self._changed(self.base, {domain.field for domain in self.varying}, lengths)
        if length and length > _MOST_ITEMS_DRAWN:
            return inputs.map(lambda payload: self.resized(payload, of, length))
        return inputs

    def changed(self, payload: Json, fields: Collection[Field]) -> st.SearchStrategy[Json]:
        """This input, with other ordinary values in these fields."""
        return self._changed(payload, fields, {})

    def _changed(
        self, payload: Json, fields: Collection[Field], lengths: dict[Field, int]
    ) -> st.SearchStrategy[Json]:
        @st.composite
        def inputs(draw: st.DrawFn) -> Json:
            def fill(domain: Domain, value: Json, item: BoundaryItem) -> Json:
                if domain.field not in fields:
                    return value
                return lengths.get(domain.field) or ordinary_value(draw, domain, item, self.fans_out)

            return self._drawn(draw, payload, fill, {one.field for one in self.varying if one.is_shared})

        return inputs()

    def boundary(self, parents: list[Json], percent: int, is_itemwise: bool) -> st.SearchStrategy[Json]:
        """One of `parents`, with values on which rules turn in that share of its fields."""

        @st.composite
        def inputs(draw: st.DrawFn) -> Json:
            parent = pick(draw, parents)
            changing = {field for field in self.domains if chance(draw, percent)}
            # Groups and duplicates show only where the items of a list have values in common.
            may_share = ITEM_COUNT in self.domains or any(field.is_length for field in self.domains)
            shared = {
                field
                for field, domain in self.domains.items()
                if domain.is_shared or (may_share and chance(draw, 8 if is_itemwise else 25))
            }

            def fill(domain: Domain, value: Json, item: BoundaryItem) -> Json:
                if is_itemwise and domain.field == ITEM_COUNT and percent == 100:
                    # Each item is one more test.
                    return min(between(draw, 4, 16), domain.served[1])
                return (
                    boundary_value(draw, domain, item, self.fans_out) if domain.field in changing else value
                )

            return self._drawn(draw, parent, fill, shared)

        return inputs()

    def _drawn(self, draw: st.DrawFn, payload: Json, fill: _Fill, shared: Collection[Field]) -> Json:
        first: dict[Field, Json] = {}
        taken: set[tuple[Field, Json]] = set()
        drawn = itertools.count()

        def filled(field: Field, value: Json, item: BoundaryItem) -> Json:
            if field in first or field not in self.domains or next(drawn) > _MOST_VALUES_DRAWN:
                return first.get(field, value)
            new = fill(self.domains[field], value, item)
            return first.setdefault(field, ids.shared_by_items(new)) if field in shared else new

        def visit(value: Json, found: FieldType, at: Field, item: BoundaryItem) -> Json:
            if isinstance(value, dict):
                inner = {name: at / (VALUES if found.kind == "map" else name) for name in value}
                return {
                    name: visit(child, found.child(name), inner[name], item) for name, child in value.items()
                }
            if not isinstance(value, list):
                return value if value is None and found.kind == "list" else filled(at, value, item)
            length = filled(at / LENGTH, len(value), item)
            if type(length) is not int:
                return length
            items = (value[place % len(value)] for place in range(length if value else 0))
            return [visit(one, found.element, at, new_item(place)) for place, one in enumerate(items)]

        def new_item(place: int) -> BoundaryItem:
            return BoundaryItem(place, 1 + 3 * between(draw, 0, 99), taken)

        return visit(payload, self.root, Field(), new_item(0))

    def other_forms(self) -> Iterator[Json]:
        """The base input with each variant of each union, and with each field that it leaves out."""

        def forms(value: Json, found: FieldType, at: Field) -> Iterator[Json]:
            if isinstance(value, list) and value:
                yield from ([form] for form in forms(value[0], found.element, at))
            if not isinstance(value, dict) or found.kind != "message":
                return
            for tag, variant in found.message.variants.items():
                yield {DISCRIMINATOR: tag} | (one if isinstance(one := sample(variant, tag), dict) else {})
            for name, inner in () if found.message.variants else found.message.fields.items():
                is_absent = value.get(name) in (None, [], {})
                child = sample(inner, name) if is_absent else value[name]
                if child is not None and not self.is_held(at / name):
                    children = [*[child] * is_absent, *forms(child, inner, at / name)]
                    yield from (replaced(value, (name,), one) for one in children)

        return forms(self.base, self.root, Field())

    def field_at(self, path: JsonPath) -> Field:
        found, field = self.root, Field()
        for key in path:
            field = field if isinstance(key, int) else field / (VALUES if found.kind == "map" else key)
            found = found.child(key)
        return field

    def is_ordinary(self, field: Field, value: Json) -> bool:
        """Whether real data is bound to hold such a value there sooner or later."""
        domain = self.domains.get(field)
        if domain is None or value is None or isinstance(value, dict | list):
            return value is not None and value in field.get(self._accepted)
        if value != domain.like and not keeps_constraints(value, domain.constraints):
            return False
        if value in (domain.like, *domain.choices, *domain.keys, *EVERYDAY.get(kind_of(domain), ())):
            return True
        if is_number(value):
            # Past TPF's limit of items, a step may fail by design.
            most = (
                DEFAULT_MAX_ITEMS if self.fans_out and domain.form == "integer" else _LARGEST_ORDINARY_NUMBER
            )
            return 0 < value <= most or bool(domain.is_id and ids.TRACER.fullmatch(str(value)))
        if not isinstance(value, str) or (moment := moment_in(value)):
            return not isinstance(value, str) or bool(moment and -(10**9) < moment.seconds < Decimal("4.2e9"))
        if domain.is_prose:
            return bool(value.strip()) and value.replace("\n", "").isprintable() and len(value) < 1000
        # A step need never meet a value that we made up, unless it serves others of that form.
        is_of_its_form = ids.without_ids(value) == ids.without_ids(show(placeholder(domain))).strip('"')
        return domain.freedom is not Freedom.FIXED and (is_of_its_form or value in domain.vocabulary[:4])


def _or_else(default: Json, value: Json) -> Json:
    return default if value is None else value
