from decimal import Decimal
from types import SimpleNamespace

from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.contract.fields import Field
from pytest_tpf.discovery.dictionaries import match_dictionaries
from pytest_tpf.generate.dictionary import Dictionary, columns_of
from pytest_tpf.generate.first_inputs import valid_looking
from pytest_tpf.pipeline.types import FieldType, PayloadType
from pytest_tpf.sandbox.stored_rows import rows_written
from pytest_tpf.settings import FieldRule

TEXT = FieldType("string")


def written(service, resource="", **parameters):
    return DependencyCall(Protocol.AWS, service, "Put", resource, is_write=True, parameters=parameters)


def stored_for(name, tables, found=TEXT):
    return Dictionary(columns=columns_of(tables)).stored_for(Field([name]), found)


def test_each_way_of_writing_to_dynamodb_and_s3_gives_rows():
    item = {"sku": {"S": "A-1"}, "price": {"N": "2.50"}, "tags": {"L": [{"M": {"name": {"S": "new"}}}]}}
    calls = [
        written("dynamodb", TableName="products", Item=item),
        written("dynamodb", RequestItems={"products": [{"PutRequest": {"Item": {"sku": {"S": "B-2"}}}}]}),
        written("dynamodb", TransactItems=[{"Put": {"TableName": "coupons", "Item": {"code": {"S": "X"}}}}]),
        written("s3", "tariffs", Key="country/DE.json", Body={"rate": 19}),
        written("sqs", "orders", MessageBody="not stored"),
    ]
    tables = rows_written(calls)
    assert list(tables) == ["products", "coupons", "tariffs"]
    assert stored_for("sku", tables) == ["A-1", "B-2"]
    assert stored_for("price", tables, FieldType("decimal")) == [Decimal("2.50")]
    assert stored_for("couponCode", tables) == ["X"]
    assert stored_for("country", tables) == ["DE"]
    assert stored_for("rate", tables, FieldType("int32")) == [19]


def test_a_key_with_a_prefix_gives_its_parts():
    assert stored_for("customer", {"app": [{"pk": "CUSTOMER#c-7#ORDER#9"}]}) == ["c-7"]


def test_secrets_and_real_addresses_are_left_out():
    rows = [
        {"email": "ada@example.com", "api_key": "k-1"},
        {"email": "bob@shop.de", "note": "https://shop.de/a"},
    ]
    assert Dictionary(columns=columns_of({"users": rows})).known == {"ada@example.com"}


def test_two_builds_use_only_the_keys_that_both_sandboxes_hold():
    new, old = (
        SimpleNamespace(
            dictionaries={
                "a": Dictionary(columns=columns_of({"t": [{"id": "fixed"}, {"id": own}]}), digest=own)
            }
        )
        for own in ("new", "old")
    )
    match_dictionaries(new, old)
    for run in (new, old):
        assert (run.dictionaries["a"].known, run.dictionaries["a"].has_changed) == ({"fixed"}, True)


def test_first_guesses_keep_constraints_and_pins_and_then_take_stored_keys():
    type = PayloadType("Order", {"sku": TEXT, "count": FieldType("int32"), "shop": TEXT})
    narrow = {
        "sku": FieldType("string", pattern=r"[A-Z]-\d"),
        "count": FieldType("int32", low=5),
        "shop": TEXT,
    }
    rows = [{"sku": "too long", "shop": "a"}, {"sku": "Q-7", "shop": "b"}]
    dictionary = Dictionary(PayloadType("Order", narrow), columns=columns_of({"products": rows}))
    guesses = valid_looking(type, dictionary, {"shop": FieldRule(pin="test")})
    assert guesses[0] == {"sku": "A-0", "count": 5, "shop": "test"}
    assert {"sku": "Q-7", "count": 5, "shop": "test"} in guesses[:4]
