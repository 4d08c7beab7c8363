"""Faults at the gateway, as AWS's own client reads them, and what counts as a write."""

import sys

import httpx
import pytest
from botocore.exceptions import ClientError, ConnectionClosedError

from pytest_tpf.contract.dependencies import INJECTED, Fault, FaultKind, Site
from pytest_tpf.core.writes import effects
from support.sandboxes import aws_client, during, listening, written

SEED = """
import botocore.session
client = botocore.session.Session().create_client
client("dynamodb").create_table(
    TableName="stock", BillingMode="PAY_PER_REQUEST", KeySchema=[{"AttributeName": "sku", "KeyType": "HASH"}],
    AttributeDefinitions=[{"AttributeName": "sku", "AttributeType": "S"}],
)
"""
QUEUE, TOPIC = "https://sqs.test/1/jobs", "arn:aws:sns:us-east-1:123456789012:news"
FIFO = f"{QUEUE}.fifo"


@pytest.fixture(scope="module")
def sandbox():
    replies = [{"request": "POST /v1/*"}, {"request": "PUT /v1/*"}]
    with listening((sys.executable, "-c", SEED), replies=replies, idempotency_key="reference") as opened:
        yield opened


@pytest.fixture
def aws(sandbox):
    return lambda service: aws_client(service, sandbox[0])


def item(number, **more):
    return {"sku": {"S": f"A-{number}"}, **{name: {"N": str(value)} for name, value in more.items()}}


def to_sqs(client, ids):
    reply = client.send_message_batch(
        QueueUrl=QUEUE, Entries=[{"Id": one, "MessageBody": one} for one in ids]
    )
    return [one["Id"] for one in reply["Failed"]]


def to_sns(client, ids):
    entries = [{"Id": one, "Message": one} for one in ids]
    return [
        one["Id"]
        for one in client.publish_batch(TopicArn=TOPIC, PublishBatchRequestEntries=entries)["Failed"]
    ]


def to_dynamodb(client, ids):
    reply = client.batch_write_item(
        RequestItems={"stock": [{"PutRequest": {"Item": item(one)}} for one in ids]}
    )
    return [one["PutRequest"]["Item"]["sku"]["S"][2:] for one in reply["UnprocessedItems"]["stock"]]


def to_events(client, ids):
    reply = client.put_events(Entries=[{"Source": one, "DetailType": "a", "Detail": "{}"} for one in ids])
    assert reply["FailedEntryCount"] == 1
    return [one for one, result in zip(ids, reply["Entries"], strict=True) if "ErrorCode" in result]


# Each sends some items, and gives those that failed.
BATCHES = {
    Site("sqs", "SendMessageBatch", "jobs"): to_sqs,
    Site("sns", "PublishBatch", "news"): to_sns,
    Site("dynamodb", "BatchWriteItem", "stock"): to_dynamodb,
    Site("events", "PutEvents"): to_events,
}


@pytest.mark.parametrize("ids", ["xyz", "z"])
@pytest.mark.parametrize("site", BATCHES, ids=str)
def test_the_last_item_of_a_batch_fails_and_is_not_written(sandbox, aws, site, ids):
    failed, calls = during(
        sandbox, lambda: BATCHES[site](aws(site.dependency), ids), Fault(FaultKind.PARTIAL, site)
    )
    assert failed == ["z"]
    assert len(written(calls)) == len(ids) - 1


def test_a_write_is_the_same_alone_in_a_batch_and_in_a_transaction(sandbox, aws):
    dynamodb, sns, row = aws("dynamodb"), aws("sns"), item(1, left=5)

    def work():
        dynamodb.put_item(TableName="stock", Item=row, ReturnValues="ALL_OLD")
        dynamodb.batch_write_item(RequestItems={"stock": [{"PutRequest": {"Item": row}}]})
        dynamodb.transact_write_items(TransactItems=[{"Put": {"TableName": "stock", "Item": row}}])
        sns.publish(TopicArn=TOPIC, Message='{"a": 1}')
        sns.publish_batch(TopicArn=TOPIC, PublishBatchRequestEntries=[{"Id": "1", "Message": '{"a": 1}'}])

    *rows, alone, batched = written(during(sandbox, work)[1])
    assert rows == rows[:1] * 3
    assert (rows[0].target, rows[0].values) == ("dynamodb stock Put", {"Item": {"sku": "A-1", "left": 5}})
    assert alone == batched


def update(expression, value):
    names = {"Key": item(2), "UpdateExpression": expression, "ExpressionAttributeValues": {":v": value}}
    return lambda aws, http, _: aws("dynamodb").update_item(TableName="stock", **names)


@pytest.mark.parametrize(
    ("send", "count"),
    [
        (lambda aws, http, n: aws("dynamodb").put_item(TableName="stock", Item=item(2, at=n)), 1),
        (lambda aws, http, n: aws("dynamodb").put_item(TableName="stock", Item=item(n)), 2),
        (update("SET held = :v", {"N": "3"}), 1),
        (update("ADD sold :v", {"N": "3"}), 2),
        (update("SET kept = if_not_exists(kept, :v) + :v", {"N": "3"}), 2),
        (update("ADD tags :v", {"SS": ["a"]}), 1),
        (lambda aws, http, n: aws("sqs").send_message(QueueUrl=QUEUE, MessageBody="a"), 2),
        (
            lambda aws, http, n: aws("sqs").send_message(QueueUrl=FIFO, MessageBody="a", MessageGroupId="a"),
            1,
        ),
        (lambda aws, http, n: aws("s3").put_object(Bucket="files", Key="a", Body=b"%d" % n), 1),
        (lambda aws, http, n: http("POST", json={"a": 1}), 2),
        (lambda aws, http, n: http("POST", headers={"X-Request-Id": "a", "x-tpf-idempotency-key": "a"}), 2),
        (lambda aws, http, n: http("POST", headers={"Idempotency-Key": "a"}, json={"at": n}), 1),
        (lambda aws, http, n: http("POST", headers={"Idempotency-Key": str(n)}), 2),
        (lambda aws, http, n: http("POST", json={"payment": {"reference": "a"}}), 1),
        (lambda aws, http, n: http("PUT", json={"at": n}), 1),
    ],
)
def test_what_two_sendings_come_to(sandbox, aws, send, count):
    def http(method, **more):
        httpx.request(method, f"http://127.0.0.1:{sandbox[0]}/v1/things", trust_env=False, **more)

    _, calls = during(sandbox, lambda: [send(aws, http, number) for number in (1, 2)])
    assert list(effects(written(calls)).values()) == [count]


@pytest.mark.parametrize(
    ("service", "site", "send"),
    [
        (
            "sqs",
            Site("sqs", "SendMessage", "jobs"),
            lambda one: one.send_message(QueueUrl=QUEUE, MessageBody="a"),
        ),
        ("sns", Site("sns", "Publish", "news"), lambda one: one.publish(TopicArn=TOPIC, Message="a")),
        (
            "s3",
            Site("s3", "PutObject", "files"),
            lambda one: one.put_object(Bucket="files", Key="a", Body=b"a"),
        ),
    ],
)
def test_an_error_writes_nothing_and_a_lost_reply_has_written(sandbox, aws, service, site, send):
    def failing(error):
        with pytest.raises(error) as raised:
            send(aws(service))
        return raised.value

    error, calls = during(sandbox, lambda: failing(ClientError), Fault(FaultKind.THROTTLE, site))
    assert (error.response["Error"]["Code"], error.response["Error"]["Message"]) == (
        "ThrottlingException",
        INJECTED,
    )
    assert not written(calls)
    assert (
        len(written(during(sandbox, lambda: failing(ConnectionClosedError), Fault(FaultKind.LOST, site))[1]))
        == 1
    )


def test_smaller_pages_hold_the_same_objects(sandbox, aws):
    s3 = aws("s3")
    during(sandbox, lambda: [s3.put_object(Bucket="pages", Key=key, Body=b"") for key in "abc"])
    fault = Fault(FaultKind.PAGES, Site("s3", "ListObjectsV2", "pages"), times=9)
    pages, calls = during(
        sandbox, lambda: list(s3.get_paginator("list_objects_v2").paginate(Bucket="pages")), fault
    )
    assert [[one["Key"] for one in page["Contents"]] for page in pages] == [["a"], ["b"], ["c"]]
    assert [(call.page.items, call.page.has_more) for call in calls] == [(1, True), (1, True), (1, False)]


def test_headers_that_say_what_to_write_are_part_of_the_write(sandbox, aws):
    def work():
        aws("s3").put_object(Bucket="files", Key="a", Body=b"a", ACL="public-read", Metadata={"owner": "b"})
        httpx.post(
            f"http://127.0.0.1:{sandbox[0]}/v1/a",
            headers={"Tenant": "c", "traceparent": "d"},
            trust_env=False,
        )

    stored, posted = written(during(sandbox, work)[1])
    assert stored.values == {"Key": "a", "Body": "a", "ACL": "public-read", "Metadata owner": "b"}
    assert posted.values["(headers)"] == {"tenant": "c"}


def test_a_transaction_is_all_or_nothing_and_leaves_other_items_alone(sandbox, aws):
    dynamodb = aws("dynamodb")

    def transact(*actions):
        dynamodb.transact_write_items(
            TransactItems=[{kind: {"TableName": "stock", **one}} for kind, one in actions]
        )

    transact(*(("Put", {"Item": item(name)}) for name in ("kept", "gone")))
    taken = ("Put", {"Item": item("kept"), "ConditionExpression": "attribute_not_exists(sku)"})
    with pytest.raises(ClientError, match="ConditionalCheckFailed"):
        transact(("Put", {"Item": item("never")}), ("Delete", {"Key": item("gone")}), taken)
    assert "Item" in dynamodb.get_item(TableName="stock", Key=item("gone"))
    transact(("Put", {"Item": item("new")}), ("Delete", {"Key": item("gone")}))
    stored = {one["sku"]["S"][2:] for one in dynamodb.scan(TableName="stock")["Items"]}
    assert stored & {"kept", "gone", "never", "new"} == {"kept", "new"}
