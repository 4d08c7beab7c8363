"""The sandbox's AWS, as botocore sees it, and `prepare`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from botocore.exceptions import ClientError

from pytest_tpf.contract.dependencies import Missing
from pytest_tpf.contract.messages import Response
from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.needs import lacks, remedies
from pytest_tpf.settings_file import load_settings
from pytest_tpf.targets.http.server import LoopbackServer
from support.sandboxes import aws_client, listening, outline

SEED = """
import botocore.session
dynamodb = botocore.session.Session().create_client("dynamodb")
dynamodb.create_table(
    TableName="products", BillingMode="PAY_PER_REQUEST", KeySchema=[{"AttributeName": "sku", "KeyType": "HASH"}],
    AttributeDefinitions=[{"AttributeName": "sku", "AttributeType": "S"}],
)
dynamodb.put_item(TableName="products", Item={"sku": {"S": "A"}})
"""
PREPARE = (sys.executable, "-c", SEED)


@pytest.fixture(scope="module")
def sandbox():
    with listening(PREPARE) as opened:
        yield opened


@pytest.fixture
def calls(sandbox):
    with sandbox[1].during_call() as made:
        made.clear()
        yield made


@pytest.fixture
def aws(sandbox):
    return lambda service: aws_client(service, sandbox[0])


def test_what_prepare_stored_is_there_in_any_region(aws, calls):
    dynamodb = aws("dynamodb")
    assert "Item" in dynamodb.get_item(TableName="products", Key={"sku": {"S": "A"}})
    dynamodb.get_item(TableName="products", Key={"sku": {"S": "none"}})
    dynamodb.batch_get_item(RequestItems={"products": {"Keys": [{"sku": {"S": "none"}}]}})
    dynamodb.transact_write_items(
        TransactItems=[{"Put": {"TableName": "products", "Item": {"sku": {"S": "B"}}}}]
    )
    assert outline(calls) == [
        *[("dynamodb products", "GetItem", "read")] * 2,
        ("dynamodb products", "BatchGetItem", "read"),
        ("dynamodb products", "TransactWriteItems", "write"),
    ]
    assert [call.found_nothing for call in calls] == [False, True, True, False]
    assert calls[0].parameters == {"TableName": "products", "Key": {"sku": {"S": "A"}}}


def test_another_sandbox_has_data_of_its_own(aws):
    aws("dynamodb").put_item(TableName="products", Item={"sku": {"S": "only here"}})
    with listening(PREPARE) as (port, _):
        assert aws_client("dynamodb", port).scan(TableName="products")["Items"] == [{"sku": {"S": "A"}}]


@pytest.mark.parametrize(("name", "more"), [("jobs", {}), ("jobs.fifo", {"MessageGroupId": "g"})])
def test_queues_and_topics_appear_on_first_use(aws, calls, name, more):
    url = f"https://sqs.test/111122223333/{name}"
    aws("sqs").send_message(QueueUrl=url, MessageBody='{"id": 1}', **more)
    assert aws("sqs").receive_message(QueueUrl=url)["Messages"][0]["Body"] == '{"id": 1}'
    aws("sns").publish(TopicArn=f"arn:aws:sns:eu-west-1:111122223333:{name}", Message="hi", **more)
    assert [(call.name, call.operation, call.error) for call in calls] == [
        (f"sqs {name}", "SendMessage", ""),
        (f"sqs {name}", "ReceiveMessage", ""),
        (f"sns {name}", "Publish", ""),
    ]
    assert calls[0].parameters["MessageBody"] == {"id": 1}


def test_buckets_appear_on_first_use_and_rest_operations_are_named(aws, calls):
    s3 = aws("s3")
    s3.put_object(Bucket="files", Key="a b/c.json", Body=b'{"n": 1}')
    s3.copy_object(Bucket="files", Key="d", CopySource="files/a b/c.json")
    assert s3.head_object(Bucket="files", Key="d")["ContentLength"] == 8
    assert s3.list_objects_v2(Bucket="files")["KeyCount"] == 2
    url = s3.generate_presigned_url("get_object", {"Bucket": "files", "Key": "d"})
    assert httpx.get(url, trust_env=False).json() == {"n": 1}
    with pytest.raises(ClientError, match="NoSuchKey"):
        s3.get_object(Bucket="other", Key="d")
    operations = ["PutObject", "CopyObject", "HeadObject", "ListObjectsV2", "GetObject", "GetObject"]
    assert [call.operation for call in calls] == operations
    assert calls[0].parameters == {"Bucket": "files", "Key": "a b/c.json", "Body": {"n": 1}}
    assert (calls[-1].found_nothing, calls[-1].missing) == (True, None)


def test_other_services_work(aws, calls):
    assert aws("events").put_events(Entries=[{"Source": "a", "DetailType": "b", "Detail": "{}"}])["Entries"]
    aws("ssm").put_parameter(Name="/a/b", Value="1", Type="String")
    key = aws("kms").create_key()["KeyMetadata"]["KeyId"]
    assert aws("kms").encrypt(KeyId=key, Plaintext=b"a")["CiphertextBlob"]
    assert aws("sts").get_caller_identity()["Account"]
    assert aws("sesv2").list_contact_lists()["ContactLists"] == []
    assert [call.is_write for call in calls] == [True, True, True, False, False, False]
    assert calls[-1].operation == "ListContactLists"


def test_what_is_missing_is_named_with_the_command_that_makes_it(aws, calls):
    with pytest.raises(ClientError):
        aws("dynamodb").get_item(TableName="stock", Key={"sku": {"S": "A"}, "day": {"N": "1"}})
    with pytest.raises(ClientError):
        aws("secretsmanager").get_secret_value(SecretId="pay/key; x")
    assert lacks(calls).startswith(
        "used the dynamodb table stock, which does not exist; called GetSecretValue"
    )
    text = remedies(calls)
    assert "--key-schema AttributeName=sku,KeyType=HASH AttributeName=day,KeyType=RANGE" in text
    assert "AttributeName=day,AttributeType=N" in text
    assert "create-secret --name 'pay/key; x'" in text


def test_what_moto_cannot_do_is_not_the_steps_fault(aws, calls):
    with pytest.raises(ClientError):
        aws("dynamodb").describe_contributor_insights(TableName="products")
    assert [call.missing for call in calls] == [Missing.SERVICE]


def test_a_signed_call_to_the_teams_own_api_needs_a_stub(sandbox, calls):
    signature = "AWS4-HMAC-SHA256 Credential=a/20260101/eu-west-1/execute-api/aws4_request, Signature=0"
    httpx.get(f"http://127.0.0.1:{sandbox[0]}/prod", headers={"Authorization": signature}, trust_env=False)
    assert [call.missing for call in calls] == [Missing.STUB]


def test_moto_delivers_nothing_outside(aws):
    seen = []
    with LoopbackServer(lambda request: seen.append(request) or Response(200)) as subscriber:
        topic = aws("sns").create_topic(Name="hooks")["TopicArn"]
        aws("sns").subscribe(TopicArn=topic, Protocol="http", Endpoint=subscriber.url)
        with pytest.raises(Exception, match="cannot serve Publish"):
            aws("sns").publish(TopicArn=topic, Message="hi")
    assert not seen


def test_prepare_has_none_of_the_shells_credentials(tmp_path, monkeypatch):
    for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "PGSERVICE", "PGHOSTADDR"):
        monkeypatch.setenv(name, "production")
    script = f"import json, os; json.dump(dict(os.environ), open({str(tmp_path / 'seen')!r}, 'w'))"
    with listening((sys.executable, "-c", script)):
        seen = json.loads((tmp_path / "seen").read_text())
    assert {"production", os.environ["AWS_SECRET_ACCESS_KEY"]}.isdisjoint(seen.values())
    assert seen["AWS_ENDPOINT_URL"] == f"http://{seen['PGHOST']}:{seen['PGPORT']}"


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (("sh", "-c", "echo no table; exit 3"), r"code 3\..*\nno table"),
        (("./none.sh",), "cannot run .*none.sh"),
    ],
)
def test_a_prepare_that_fails_stops_the_run(command, complaint):
    with pytest.raises(SetupError, match=complaint), listening(command):
        pass


def test_prepares_program_is_beside_the_settings_file(tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/s.toml").write_text('prepare = ["./seed.sh", "a/b"]')
    assert load_settings(tmp_path, Path("ci/s.toml"), {})[0].prepare == (str(tmp_path / "ci/seed.sh"), "a/b")


def test_no_service_starts_until_it_is_used(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    with listening(replies=[{"request": "GET /"}]) as (port, _):
        assert httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).status_code == 200


def test_only_a_queue_that_nothing_reads_is_kept_short(aws):
    sqs, lengths = aws("sqs"), []
    sqs.receive_message(QueueUrl="https://sqs.test/1/read")
    for url in ("https://sqs.test/1/read", "https://sqs.test/1/unread"):
        for _ in range(5):
            sqs.send_message_batch(
                QueueUrl=url, Entries=[{"Id": str(n), "MessageBody": "m"} for n in range(10)]
            )
        count = "ApproximateNumberOfMessages"
        lengths.append(sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[count])["Attributes"][count])
    assert lengths == ["50", "10"]
