"""report.html in Chromium: the one on PATH, or else the one that `playwright install chromium` fetches."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_tpf.report.model import CallSummary, Latency
from pytest_tpf.report.writing import write_reports
from support.reports import coverage, finding, hostile_report, line, report, result, step

RUN = report(
    result(requirement="shapes.callable"),
    result("failed"),
    result("warned", step="ship", findings=[finding(fault="K5"), finding("an empty body", fault="K5")]),
    result("waived", "bounds.input", waiver="PAY-12"),
    result("unverified", "bounds.output", message="Set max_items."),
    result("error", "bounds.output", "ship", message="No valid input."),
    missing=[result(requirement="shapes.callable", step="ship")],
    steps=[step(), step("ship", latency=Latency(calls=9, median_ms=900, p95_ms=9000, max_ms=31_000))],
    coverage=coverage(line(7, ran=True, branches=2, branches_taken=1), line(8, ran=False, text="x" * 300)),
)

# The lowest WCAG contrast of any text against what is behind it.
LEAST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const light = colour => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll('*')].filter(e => e.textContent.trim()).map(e => {
    const ratio = light(getComputedStyle(e).color) / light(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report offline. The test fails if the page asks for anything else, or logs an error."""
    context = browser.new_context(offline=True)
    page = context.new_page()
    url = (tmp_path / "report.html").as_uri()
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_page(run):
        write_reports(run, tmp_path)
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert events == [url]


def tab_to(page, element):
    for _ in range(40):
        page.keyboard.press("Tab")
        if element.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("Tab does not reach it")


def test_the_verdict_is_first_and_the_faults_are_apart(opened):
    page = opened(RUN)
    expect(page.get_by_role("heading").first).to_have_text("FAIL")
    expect(page.locator("header")).to_contain_text("6 of 7 checks ran")
    expect(page.locator("#ours .failed.card")).to_contain_text("Answer 400 when the body does not parse.")
    expect(page.locator("#ours")).not_to_contain_text("K5")
    expect(page.locator("#frameworks")).to_contain_text("pytest-tpf harden")


def test_every_link_leads_to_its_own_finding(opened):
    page = opened(RUN)
    expect(page.locator(".grid")).to_be_hidden()
    links = page.locator(".grid a").all()
    assert len(links) == 5
    for link in links:
        requirement, name = re.match(r"(\S+) on (\S+):", link.get_attribute("aria-label")).groups()
        expect(page.locator(link.get_attribute("href"))).to_contain_text(
            re.compile(f"{requirement}.*{name}", re.DOTALL)
        )


def test_the_keyboard_leads_from_the_grid_to_the_reply(opened):
    page = opened(RUN)
    tab_to(page, page.locator("#grid > summary"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("checkbox"))
    page.keyboard.press("Space")
    expect(page.locator(".grid tr", has_text="shapes.callable")).to_be_visible()

    tab_to(page, page.get_by_role("link", name="errors.malformed on ship: warned"))
    page.keyboard.press("Enter")
    reply = page.locator(":target pre", has_text="An unexpected error occurred").first
    expect(reply).to_be_hidden()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(reply).to_be_visible()


def test_what_passed_can_be_hidden(opened):
    page = opened(report(result(requirement="shapes.callable"), result("failed")))
    page.locator("#grid > summary").click()
    page.get_by_role("checkbox").check()
    expect(page.locator(".grid tr", has_text="shapes.callable")).to_be_hidden()
    expect(page.locator(".grid tr", has_text="errors.malformed")).to_be_visible()


def test_latency_is_drawn_against_the_timeout(opened):
    def overshoot(row):
        bar = row.locator(".slowest").bounding_box()
        return bar["x"] + bar["width"] - row.locator(".limit").bounding_box()["x"]

    quick, slow = opened(RUN).locator(".latency tbody tr").all()
    assert overshoot(quick) < 0 < overshoot(slow)


def test_the_speed_table_fits_a_phone(opened):
    page = opened(chain(3))
    page.set_viewport_size({"width": 375, "height": 800})
    assert page.locator("#latency .scroll").evaluate("each => each.scrollWidth <= each.clientWidth")


def test_hostile_text_stays_text(opened):
    page = opened(hostile_report())
    assert page.locator("script, img").count() == 0
    assert page.title().startswith("FAIL")
    text = page.locator("body").text_content()
    assert "<script>document.title='owned'</script>" in text
    assert "{{ 7*7 }}" in text
    assert not re.search("[\x1b\u202e]", text)


@pytest.mark.parametrize(
    ("scheme", "background"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(17, 20, 24)")]
)
def test_both_schemes_are_legible(opened, scheme, background):
    page = opened(RUN)
    page.emulate_media(color_scheme=scheme)
    expect(page.locator("body")).to_have_css("background-color", background)
    assert page.evaluate(LEAST_CONTRAST) >= 4.5


def chain(length, *results):
    names = [f"tokenize-content-{n}" for n in range(length)]
    steps = [step(name, fed_by=names[:n][-1:], largest_reply_bytes=10**6) for n, name in enumerate(names)]
    return report(*(result("failed", step=name) for name in names), *results, steps=steps)


@pytest.mark.parametrize("width", [360, 1130])
@pytest.mark.parametrize("length", [7, 20, 40])
def test_the_page_does_not_scroll_sideways(opened, width, length):
    page = opened(chain(length))
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("length", [4, 40])
def test_the_picture_and_the_first_finding_are_on_the_first_screen(opened, length):
    page = opened(chain(length))
    page.set_viewport_size({"width": 1280, "height": 900})
    tops = [page.locator(part).first.bounding_box()["y"] for part in ("h1", ".box", ".card", "#grid")]
    assert tops == sorted(tops)
    expect(page.locator(".card h3").first).to_be_in_viewport()


def test_a_broken_link_leads_to_its_calls_in_order(opened):
    calls = [CallSummary(id=name, step=name, sent="an order", got="200") for name in ("give", "take")]
    page = opened(
        chain(3, result("failed", "pipeline.links", "tokenize-content-2", findings=[finding(calls=calls)]))
    )
    unseen, broken = page.locator(".link").all()
    expect(unseen).to_have_css("color", "rgb(86, 95, 107)")
    expect(broken).to_have_css("color", "rgb(184, 29, 42)")
    broken.click()
    expect(page.locator(":target .calls li")).to_contain_text(["give: an order", "take: an order"])


def test_branches_start_one_above_the_other(opened):
    page = opened(report(result(), steps=[step(), step("a", fed_by=["price"]), step("b", fed_by=["price"])]))
    first, one, other = (box.bounding_box() for box in page.locator(".box").all())
    assert first["x"] < one["x"] == other["x"]
    assert one["y"] < other["y"]


def test_old_stands_beside_new(opened):
    page = opened(
        report(
            result("failed", findings=[finding(field="total", change="different", expected="9", got="10")])
        )
    )
    old, new = page.locator(".releases pre").all()
    assert (old.text_content(), new.text_content()) == ("9", "10")
    assert old.bounding_box()["y"] == new.bounding_box()["y"]


def test_the_page_opens_with_what_changed_and_how_much_was_covered(opened):
    page = opened(RUN)
    expect(page.locator("header")).to_contain_text(
        re.compile("2 lines of code in 1 file.*3 of 4 branches", re.DOTALL)
    )
    page.get_by_role("link", name="2 changed lines not fully reached").click()
    expect(page.locator(":target tr")).to_contain_text(["1 of 2 branches not taken", "never ran"])
