"""Which addresses the settings name."""

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.routes import Address, Routes
from pytest_tpf.settings import Dependency
from pytest_tpf.settings_file import load_settings

DEPENDENCIES = {
    "any": Dependency(address="*.pay.test"),
    "pay": Dependency(address="API.pay.test"),
    "cache": Dependency(address="127.0.0.1:6379", forward="tcp://127.0.0.1:16379"),
}


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("api.pay.test.:8443", "pay"),
        ("eu.pay.test:443", "any"),
        ("localhost:6379", "cache"),
        ("localhost:6380", "localhost:6380"),
        ("api.pay.test.other.test:443", "api.pay.test.other.test"),
    ],
)
def test_an_address_belongs_to_the_dependency_that_names_it_best(address, name):
    assert Routes(DEPENDENCIES).find(Address.parse(address)).name == name


@pytest.mark.parametrize(
    ("value", "address", "forward"),
    [
        ("http://127.0.0.1:8089/base", "localhost:8089", "http://localhost:8089"),
        ("https://user:p@ss@stage.test/x", "stage.test:443", "tcp://stage.test:443"),
        ("jdbc:postgresql://a.test,b.test:5433/shop?ssl=true", "a.test:5432", "tcp://a.test:5432"),
        ("jdbc:postgresql://a.test,b.test:5433/shop?ssl=true", "b.test:5433", "tcp://b.test:5433"),
        ("-Da=1 -Durl=http://c.test", "c.test:80", "http://c.test:80"),
        ("http://c.test", "c.test:81", None),
        ("c.test:80", "c.test:80", None),
        ("http://c.test:port http://[", "c.test:80", None),
        ("https://api.pay.test", "api.pay.test:443", None),
    ],
)
def test_a_url_in_the_environment_is_named(value, address, forward):
    dependency = Routes(DEPENDENCIES, [value]).find(Address.parse(address)).dependency
    assert (dependency and dependency.forward) == forward


def test_only_what_is_passed_on_leads_out():
    routes = Routes(DEPENDENCIES, ["https://api.pay.test", "https://stage.test"])
    assert [route.name for route in routes.ways_out] == ["cache", "stage.test"]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("replies = []", "give one of address and listen"),
        ('address = "a.test"\nlisten = "127.0.0.1:1"', "give one of address and listen"),
        ('address = "https://a.test/v1"', "a host or host:port, with no scheme or path"),
        ('address = "a.test"\nforward = "localhost:8089"', "forward should be an http"),
        ('address = "a.test"\nforward = "tcp://localhost"', "forward should be an http"),
        ('address = "a.test"\nforward = "http://localhost:99999"', "forward should be an http"),
        ('address = "a.test"\nreplies = [{ request = "/v1" }]', "a method and a path"),
        ('address = "a.test"\nreplies = [{ request = "GET /", bdoy = 1 }]', "Did you mean 'body'"),
        (
            'address = "a.test"\nforward = "tcp://b.test:1"\nreplies = [{ request = "GET /" }]',
            "replies are for HTTP",
        ),
    ],
)
def test_a_mistake_in_a_dependency_is_named(tmp_path, lines, complaint):
    (tmp_path / "pytest-tpf.toml").write_text(f"[dependencies.pay]\n{lines}")
    with pytest.raises(SetupError, match=rf"line \d: .*{complaint}"):
        load_settings(tmp_path, None, {})
