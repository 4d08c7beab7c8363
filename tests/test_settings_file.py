import datetime

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Settings
from pytest_tpf.settings_file import load_settings

SAMPLE = """\
# Our staging stack
target = "https://orders.example.com"
max-calls = 500
pipeline = "config/pipeline.yaml"

[auth]
ca-bundle = "ca.pem"
headers = { x-api-key = "ORDERS_KEY" }

[steps."Price-Order"]
max-items = 20
environment = { log-level = "debug" }
fields.ship-date = { pin = 2030-01-31 }
fields.unit-count = { one-of = [{ max-items = 1 }] }

[[waivers]]
requirement = "K5"
reason = "stock TPF"
expires = 2030-01-31
"""


def load(folder, text, name="pytest-tpf.toml", **overrides):
    (folder / name).write_bytes(text.encode())
    return load_settings(folder, None, overrides)[0]


def test_settings_may_be_kebab_case_and_the_users_names_are_kept(tmp_path):
    settings = load(tmp_path, SAMPLE)
    step = settings.for_step("price order")
    assert (settings.max_calls, step.max_items) == (500, 20)
    assert (settings.auth.ca_bundle, settings.auth.headers) == (
        tmp_path / "ca.pem",
        {"x-api-key": "ORDERS_KEY"},
    )
    assert step.environment == {"log-level": "debug"}
    assert step.fields["ship-date"].pin == "2030-01-31"
    assert step.fields["unit-count"].one_of == ({"max-items": 1},)
    assert settings.waivers[0].expires == datetime.date(2030, 1, 31)


def test_a_file_saved_on_windows(tmp_path):
    assert load(tmp_path, "\ufeff" + SAMPLE.replace("\n", "\r\n")) == load(tmp_path, SAMPLE)


def test_which_file_is_read(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.ruff]\n")
    assert load_settings(tmp_path, None, {}) == (Settings(), None)
    assert load(tmp_path, "[project]\n[tool.pytest-tpf]\nseed = 1", "pyproject.toml").seed == 1
    assert load(tmp_path, "seed = 2").seed == 2
    assert load(tmp_path, "[tool.pytest-tpf]\nseed = 3").seed == 3

    named = tmp_path / "ci" / "staging.toml"
    named.parent.mkdir()
    named.write_text('input = "order.json"')
    settings, path = load_settings(tmp_path, named, {})
    assert (settings.seed, settings.input, path) == (0, tmp_path / "ci" / "order.json", named)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(SetupError, match=r"cannot read the settings file .*gone\.toml"):
        load_settings(tmp_path, tmp_path / "gone.toml", {})


def test_the_command_line_wins(tmp_path):
    settings = load(tmp_path, SAMPLE, target=["reference"], depth="deep")
    assert (settings.target, settings.depth, settings.max_calls) == (("reference",), "deep", 500)
    with pytest.raises(SetupError, match=r"^--tpf-depth should be one of.*Did you mean 'quick'"):
        load(tmp_path, SAMPLE, depth="quik")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\ntimout = 3", "line 2: unknown setting 'timout'. Did you mean 'timeout'?"),
        ("SEED = 1", "line 1: unknown setting 'SEED'. Did you mean 'seed'?"),
        ("[steps.a]\nskip = true\n[steps.b]\nskp = true", "line 4: in steps.b, unknown setting 'skp'"),
        ("[auth]\nsigv4 = true\nstrict = true", "line 3: 'strict' is not a setting of auth. Move it"),
        ('wire = "REST"', "Did you mean 'rest'?"),
        (
            "timeout = 5\n[steps.a]\ntimeout = 1\n[steps.b]\ntimeout = 0",
            "line 5: steps.b.timeout should be greater",
        ),
        ("\nmax-calls = true", "line 2: max-calls should be a number"),
        ("\nmax-calls = 'many'", "line 2: max_calls should be a valid integer"),
        ("max-calls = 1\nmax_calls = 2", "max_calls is given twice"),
        ("[steps.a.fields]\nn = { min = 'x' }", "line 2: steps.a.fields.n.min should be a valid"),
        ("[steps.a.fields]\nn = { min = 2, max = 1 }", "line 2: steps.a.fields.n is wrong: min is greater"),
        (
            '[steps."Crawl Source"]\n[steps.crawl_source]',
            "line 2: 'Crawl Source' and 'crawl_source' are one step",
        ),
        (
            "[[waivers]]\nrequirement = 'a'\nreason = 'b'\n[[waivers]]\nrequirement = 'c'",
            "line 5: waivers[2].reason is missing",
        ),
        (
            "waivers = [\n{requirement = 'a', reason = ' '},\n]",
            "line 2: waivers[1].reason should not be blank",
        ),
        (
            "[[waivers]]\nrequirement = 'a'\nreason = 'b'\nexpires = '01/02/2030'",
            "line 4: waivers[1].expires should be a date",
        ),
        ("[waivers]\nrequirement = 'a'", "line 1: waivers is a list: start each entry with [[waivers]]"),
        ("seed = 1\ndepth = quick", "line 2: not valid TOML: Invalid value. Text goes in quotes"),
        ('input = "C:\\orders\\a.json"', "Write a Windows path"),
        ("depth = \u201cdeep\u201d", "Use straight quotes"),
        ("seed =\u00a01", "no-break space"),
        ("seed = 1\rstrict = true\r", "LF or CRLF"),
        ("```toml\nseed = 1\n```", "Remove the ``` lines"),
        ("seed: 1", "Write key = value"),
        ('seed = 1\ndepth = "deep', "line 2: not valid TOML"),
        ("[tool.pytest_tpf]\nseed = 1", "line 1: write [tool.pytest_tpf] as [tool.pytest-tpf]"),
        pytest.param("seed = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("[steps.a.fields.b.pin" + ".c" * 2000 + "]", "nested more than 32 deep", id="dotted"),
    ],
)
def test_a_mistake_is_placed(tmp_path, text, message):
    with pytest.raises(SetupError) as error:
        load(tmp_path, text)
    assert str(error.value).startswith(str(tmp_path / "pytest-tpf.toml"))
    assert message in str(error.value)


def test_a_mistake_in_pyproject_is_placed(tmp_path):
    with pytest.raises(SetupError, match="line 4: timeout should be"):
        load(tmp_path, "[tool.other]\ntimeout = 1\n[tool.pytest-tpf]\ntimeout = -1", "pyproject.toml")


@pytest.mark.parametrize(
    "text",
    ['wire = "hush"', 'auth = "hush"', '[auth]\ntoken = "hush"', 'auth.headers = ["hush"]', "target = hush"],
)
def test_no_value_is_echoed(tmp_path_factory, text):
    with pytest.raises(SetupError) as error:
        load(tmp_path_factory.mktemp("settings"), text)
    assert "hush" not in str(error.value)
