import datetime

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.report.waivers import apply_waivers
from pytest_tpf.settings_file import load_settings
from support.reports import finding, report, result

RUN = report(
    result("failed"),
    result("failed", wire="invoke"),
    result("failed", "shapes.callable", "ship", findings=[finding(fault="K3")]),
    result("warned", step="pack"),
)


def waivers(folder):
    return load_settings(folder, None, {})[0].waivers


def test_it_waives_the_failures_once_and_nothing_else(command, saved, tmp_path):
    reason = 'PAY-12: "C:\\x"\n[[waivers]] \x7f\x1b😀'
    code, output = command("waive", saved(RUN), f"--reason={reason}", "--expires=2999-01-31")
    assert code == 0
    assert "Added 2 waivers to pytest-tpf.toml" in output
    added = waivers(tmp_path)
    assert [(each.requirement, *each.step) for each in added] == [
        ("errors.malformed", "price"),
        ("K3", "ship"),
    ]
    assert {(each.reason, each.expires) for each in added} == {(reason, datetime.date(2999, 1, 31))}
    results, _ = apply_waivers(RUN.results, added, RUN.plan, [], datetime.date.today())
    assert [each.outcome for each in results] == ["waived", "waived", "waived", "warned"]

    assert "Nothing to add" in command("waive", saved(RUN), "--reason=again")[1]
    assert waivers(tmp_path) == added


def test_one_fault_in_many_steps_is_one_waiver_of_just_those_steps(command, saved, tmp_path):
    def run(*names):
        return report(*(result("failed", step=name, findings=[finding(fault="K1")]) for name in names))

    names = [f"step-{n}" for n in range(14)]
    assert "Added 1 waiver to" in command("waive", saved(run(*names)), "--reason=x")[1]
    later = run(*names[2:], "new-step")
    results, notes = apply_waivers(later.results, waivers(tmp_path), later.plan, [], datetime.date.today())
    assert [each.outcome for each in results] == ["waived"] * 12 + ["failed"]
    assert [note.partition(" matches nothing")[0] for note in notes] == [
        f"The waiver of K1 on {name}" for name in names[:2]
    ]
    _, notes = apply_waivers(
        later.results,
        [each.model_copy(update={"expires": datetime.date.min}) for each in waivers(tmp_path)],
        later.plan,
        [],
        datetime.date.today(),
    )
    assert len(notes) == 1


def test_warnings_are_waived_where_they_fail_the_run(command, saved, tmp_path):
    command("waive", saved(report(result("warned"), strict=True)), "--reason=x")
    assert len(waivers(tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "text", "kept"),
    [
        ("pytest-tpf.toml", "# ours\nseed = 7 # no line end", 0),
        ("pytest-tpf.toml", "\ufeffseed = 7\r\n[steps.price]\r\nskip = false\r\n", 0),
        (
            "pytest-tpf.toml",
            "seed = 7\n[[waivers]]\nrequirement = '*'\nreason = 'old'\nexpires = 2020-01-01\n",
            1,
        ),
        (
            "pytest-tpf.toml",
            "# waivers = []\nwaivers = [ # ours\n{requirement = 'K1', reason = 'a'}]\nseed = 7\n",
            1,
        ),
        ("pytest-tpf.toml", "waivers = []\nseed = 7\n", 0),
        ("pyproject.toml", "[tool]\npytest-tpf.seed = 7\nother.a = 1\n", 0),
        (
            "pyproject.toml",
            "[tool.pytest-tpf]\nseed = 7\nwaivers = []\n[tool.ruff]\n[tool.pytest-tpf.build]\n",
            0,
        ),
        ("pyproject.toml", "[tool.pytest-tpf]\nseed = 7\n\n[tool.ruff] # theirs\nline-length = 99\n", 0),
    ],
)
def test_the_file_loses_nothing(command, saved, tmp_path, name, text, kept):
    path = tmp_path / name
    path.write_bytes(text.encode())
    path.chmod(0o600)
    command("waive", saved(RUN), "--reason=x")

    settings, source = load_settings(tmp_path, None, {})
    assert (source, settings.seed, len(settings.waivers)) == (path, 7, kept + 2)
    after = path.read_bytes().decode()
    characters = iter(after)
    assert all(char in characters for char in text)
    assert after.count("\r\n") == (after.count("\n") if "\r" in text else 0)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_file_that_powershell_saved_stays_so(command, saved, tmp_path):
    (tmp_path / "pytest-tpf.toml").write_text("# café\n", "utf-16")
    command("waive", saved(RUN), "--reason=x")
    assert (tmp_path / "pytest-tpf.toml").read_text("utf-16").startswith("# café\n")
    assert len(waivers(tmp_path)) == 2


@pytest.mark.parametrize(
    ("text", "option", "message"),
    [
        ("", "--reason= ", "--reason is blank"),
        ("", "--expires=01/02/2999", "is not a date"),
        ("", "--expires=2020-01-01", "has already passed"),
        ("waivers = [{requirement = 'K1', step = [], reason = 'a'}]", "--reason=x", "line 1: .*step"),
        ("sede = 7", "--reason=x", "line 1: unknown setting"),
        ("tool = { pytest-tpf = { seed = 7 } }", "--reason=x", "inline table"),
    ],
)
def test_bad_input_changes_nothing(command, saved, tmp_path, text, option, message):
    (tmp_path / "pytest-tpf.toml").write_text(text)
    with pytest.raises(SetupError, match=message):
        command("waive", saved(RUN), "--reason=x", option)
    assert (tmp_path / "pytest-tpf.toml").read_text() == text


def test_it_says_what_waivers_cannot_mend(command, saved):
    _, output = command("waive", saved(report(result("error"))), "--reason=x")
    assert "No waiver covers this: 1 check could not be judged." in output


@pytest.mark.parametrize("name", ["a\ud800", " ", " padded ", "two\nlines"])
@pytest.mark.parametrize("is_named", [False, True])
def test_any_field_name_can_be_waived(command, saved, tmp_path, name, is_named):
    def run(field):
        change = finding().model_copy(update={"field": field, "change": f"now {name}"})
        return report(result("failed", "release.same_results", findings=[change]))

    only = [f"--field={name}"] if is_named else []
    assert command("waive", saved(run(name)), "--reason=caf\udce9", *only)[0] == 0
    for field, outcome in ((name, "waived"), ("other", "failed")):
        later = run(field)
        (found,), _ = apply_waivers(later.results, waivers(tmp_path), later.plan, [], datetime.date.today())
        assert found.outcome == outcome
