import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tpf.contract.secrets import is_distinctive
from pytest_tpf.report.redaction import Redactor, clip

SECRET = 'Zq7/w+K~é "x9\\Tt&=Vb3'


@pytest.mark.parametrize(
    "echo",
    [
        SECRET,
        quote(SECRET),
        quote(quote(SECRET, safe="")),
        quote_plus(SECRET).replace("~", "%7e"),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("=", "\\u003D"),
        json.dumps(json.dumps(SECRET)[1:-1])[1:-1],
        html.escape(SECRET),
    ],
)
def test_an_echo_is_masked_however_it_is_escaped(echo):
    assert Redactor([SECRET]).text(f"saw <{echo}> here") == "saw <***> here"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_an_echo_is_masked_inside_base64(encode, before):
    masked = Redactor([SECRET]).text(encode(f"{before}{SECRET}!".encode()).decode())
    assert "***" in masked
    assert len(masked) <= 11


def test_the_pieces_of_a_secret_are_masked_alone():
    redactor = Redactor(["Bearer opaque-one", "theme=dark; sid=opaque-two"])
    assert redactor.text("opaque-one, opaque-two, dark") == "***, ***, dark"


def test_overlapping_secrets_leave_no_remainder():
    assert Redactor(["abcdefgh12", "efgh123456"]).text("<abcdefgh123456>") == "<***>"


@pytest.mark.parametrize("secret", ["4a1f", "92135934", "0123456789ab", "2031", "pipeline", "example"])
def test_a_plain_secret_is_masked_only_where_it_stands_alone(secret):
    unrelated = "92135934-e852-4a1f-843d-0123456789ab 2031-01-02 0.2031 pipelines pipeline_id www.example.com"
    echoes = "bad {0}. <{0}> a\\n{0} a%20{0}"
    assert (
        Redactor([secret]).text(f"{unrelated} {echoes.format(secret)}")
        == f"{unrelated} {echoes.format('***')}"
    )


def test_short_secrets_do_not_wreck_text():
    assert Redactor(["", "a", "200", "test"]).text("a latest 200 test") == "a latest 200 ***"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Authorization: Basic aGk6aG8=\nAccept: */*", "Authorization: ***\nAccept: */*"),
        ("proxy-authorization:hush", "proxy-authorization:***"),
        ('Set-Cookie: a="hush"; b=hush\nnext', "Set-Cookie: ***\nnext"),
        ('{"x-api-key": "hu\\"sh", "n": 1}', '{"x-api-key": "***", "n": 1}'),
        ('{"cookies":["a=hush","b=hush"],"n":1}', '{"cookies":["***],"n":1}'),
        ('"{\\"apiKey\\":\\"hush\\",\\"n\\":1}"', '"{\\"apiKey\\":\\"***\\",\\"n\\":1}"'),
        ("{'X-Amz-Security-Token': 'hush'}", "{'X-Amz-Security-Token': '***'}"),
        ("{host=h, authorization=hush}", "{host=h, authorization=***}"),
        ("Credential=AKIDEXAMPLE/2030, Signature=" + "ab" * 32, "Credential=***/2030, Signature=***"),
        ("bad Bearer eyJhbGciOi.eyJzdWIi.sig here", "bad Bearer *** here"),
        ("https://me:hu@sh@example.com/a@b", "https://***@example.com/a@b"),
        (
            "/run?page=2&access_token=hush&X-Amz-Signature=hush#top",
            "/run?page=2&access_token=***&X-Amz-Signature=***#top",
        ),
        ("/run?token=hush&page=2", "/run?token=***&page=2"),
        ('{"cvv2":123,"n":1,"apiKeys":[],"otp":""}', '{"cvv2":***,"n":1,"apiKeys":[],"otp":""}'),
        ('{"credentials":{"u":"me"},"n":1}', '{"credentials":{***},"n":1}'),
        ("Card[cardNumber=4111 1111, amount=3]", "Card[cardNumber=***, amount=3]"),
        ('otp = "12", "34"; name = "Ann"', 'otp = "***", "***"; name = "Ann"'),
        ("Server=db;Password=hu sh;Port=1", "Server=db;Password=***;Port=1"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END", "-----BEGIN RSA PRIVATE KEY-----***-----END"),
        (
            "-----BEGIN PRIVATE KEY-----a-----END PRIVATE KEY----- n",
            "-----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY----- n",
        ),
        ("saw eyJhbGciOi.eyJzdWIi.sig here", "saw *** here"),
        ('{"rawQueryString":"key=hush"}', '{"rawQueryString":"key=***"}'),
    ],
)
def test_credentials_are_known_by_their_names(text, masked):
    assert Redactor([]).text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "x-tpf-idempotency-key: order-7",
        '{"tokens": "word", "tokenCount": 3, "idempotencyKey": "k", "authorization": null}',
        """curl -H "Authorization: $TOKEN" -H "x-api-key: ${KEY}" 'https://example.com/a?b=c' -d '{}'""",
        """curl 'https://example.com/?api_key='"$QUERY_API_KEY" -H 'Cookie: '"$JAR" -H 'a: b'""",
        "Unexpected token: x",
        "write to me@example.com, é😀",
    ],
)
def test_what_is_no_secret_stays(text):
    assert Redactor([]).text(text) == text


def test_headers():
    headers = (
        ("COOKIE", "a"),
        ("X-Auth-Token", "b"),
        ("x-tpf-token", "c"),
        ("x-echo", SECRET),
        ("accept", "*/*"),
    )
    assert [value for _, value in Redactor([SECRET]).headers(headers)] == ["***", "***", "c", "***", "*/*"]


@given(
    st.text(min_size=8).map(str.strip).filter(lambda text: is_distinctive(text) and "*" not in text),
    st.text(),
)
def test_any_secret_is_gone(secret, around):
    assert secret not in Redactor([secret]).text(around + secret + around)


def test_a_lone_surrogate_becomes_text_that_can_be_written():
    assert Redactor([]).text("a\ud800") == "a\\ud800"


def test_clip():
    assert clip("abc", 3) == "abc"
    assert clip("abcde", 3) == "abc… (2 more characters)"
