import shutil
from dataclasses import replace

import pytest

from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.report.html import render_html
from recrash.report.html.stacks import stacks_of
from recrash.store import Database
from recrash.triage.history import HistoryReader


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def pages(stored):
    return {run: stored("report", run, "--format", "html").stdout for run in (1, 2)}


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. The test fails if it then logs an error or asks for anything."""
    contexts, complaints = [], []

    def visit(html, **options):
        path = tmp_path / "report.html"
        path.write_text(html)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", complaints.append)
        page.on("console", complaints.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked))
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not complaints


def row(page, name):
    return page.locator("#repros details.item", has=page.get_by_text(name, exact=True))


def test_changes_come_first_and_lead_to_their_stacks(visit, pages):
    page = visit(pages[1])
    assert page.inner_text("h1") == "4 new, 1 could not be run"
    page.locator(".card", has_text="c-new-flake").get_by_text("ZeroDivisionError").click()
    assert page.locator(".signature:target .frame.python b").first.inner_text() == "weights"


def test_a_test_is_shown_with_its_cause_and_its_line(visit, recrash, write):
    write("state.py", "pets = 0")
    add = "def test_add():\n    state.pets += 0 < 1"
    count = "def test_none():\n    assert not state.pets"
    write("test_pets.py", f"import state\n{add}\n{count}")
    command = ("--", "pytest", "test_pets.py")
    recrash("run", "-n", 1, *command)
    recrash(
        "explain", "--test", "test_pets.py::test_none", "--no-patch", "--budget", "9m", *command
    )
    page = visit(recrash("report", 1, "--format", "html").stdout)
    assert "test_pets.py::test_none" in page.locator("table.tests").text_content()
    assert page.inner_text("#causes h4").startswith("test_pets.py:3 ")
    assert "test_order" in page.inner_text("#causes")
    assert page.inner_text("#causes .source b") == "state.pets += 0 < 1"


def test_the_heat_map_and_the_chart_show_each_run(visit, pages):
    page = visit(pages[2])
    page.wait_for_selector(".strip path")
    heats = {"a-passes": "h0", "c-new-flake": "h3", "d-segfault": "h5", "g-error": "herror"}
    for name, heat in heats.items():
        cells = row(page, name).locator(".strip path")
        assert (cells.get_attribute("class"), cells.get_attribute("d").count("M")) == (heat, 2)
    flake = row(page, "c-new-flake")
    flake.locator(".name").click()
    assert flake.locator(".chart .band").get_attribute("d").count("M") == 2
    flake.locator(".strip").hover(position={"x": 3, "y": 10})
    assert page.text_content("#tip").endswith("flaky: 1/2 failed, 50% (1.2–98.8)\nnew")


def test_plumbing_is_folded_until_asked_for(visit, pages):
    page = visit(pages[2])
    card = page.locator(".signature", has_text="SIGSEGV")
    card.locator(".name").click()
    assert card.locator(".frame.python b", has_text="read_header").is_visible()
    if not card.locator(".frame.native").count():
        pytest.skip("no native stack can be captured here")
    fold = card.locator(".fold").first
    assert not fold.locator(".frame").first.is_visible()
    fold.locator("summary").click()
    assert fold.locator(".frame").first.is_visible()


def test_search_looks_inside_output(visit, pages):
    page = visit(pages[2])
    page.fill("#search", "NEEDLE valueerror")
    assert page.locator(".item:visible .name b").all_inner_texts() == ["ValueError in <module>"]
    page.fill("#search", "nowhere-at-all")
    assert page.inner_text("#found") == "Nothing matches."


def test_the_matrix_is_a_grid(visit, pages):
    cells = visit(pages[2]).locator("#matrix td .verdict").all_inner_texts()
    assert [cell.strip() for cell in cells] == ["failing 2/2", "passed 0/2"] * 2


def test_text_from_a_log_stays_text_even_with_no_policy(visit, pages, hostile):
    page = visit(pages[1], bypass_csp=True)
    assert page.evaluate("window.injected") is None
    assert page.locator("img, [href^=javascript]").count() == 0
    assert hostile[:100] in page.locator(".output:not(.source)", has_text="needle").text_content()


def test_the_theme_follows_the_system_and_the_button(visit, pages):
    page = visit(pages[2], color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] * 1"
    assert page.evaluate(background) < 50
    page.click("#theme")
    assert page.evaluate(background) > 200


def test_nothing_overflows_a_phone(visit, pages):
    page = visit(pages[1], viewport={"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    page.wait_for_selector(".chart svg")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_year_can_be_drawn_whole(visit, stored, latest):
    with Database(stored.folder / "results/recrash") as database:
        history = HistoryReader(database, 1).overview()
    trend = history.repros[0]
    year = tuple(replace(trend.points[0], run=night) for night in range(1, 366))
    history = replace(history, repros=(replace(trend, points=year),), signatures=())
    page = visit(render_html(replace(latest, id=365), history, ()))
    cells = "document.querySelector('.strip path')?.getAttribute('d').split('M').length - 1"
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.evaluate(cells) == 90
    page.get_by_text("365 runs").click()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.evaluate(cells) == 365


def test_stacks_that_were_not_interleaved_are_folded_too():
    names = [
        "raise",
        "abort",
        "tensorflow::Tensor::CheckType(int) const",
        "_PyEval_EvalFrameDefault",
    ]
    crash = Crash(
        Kind.SIGNAL,
        native_stack=tuple(map(NativeFrame, names)),
        python_stack=(PythonFrame("again", "a.py", 1),) * 1000,
    )
    native, python = stacks_of(crash)
    shown = [line.function for s in native.stretches if not s.folded for line in s.lines]
    assert shown == ["raise", "tensorflow::Tensor::CheckType"]
    assert [stretch.folded for stretch in python.stretches] == [None, "800 frames left out", None]


def test_an_explanation_has_a_page_with_its_source_and_its_order(visit, recrash, write):
    hostile = "# </pre><script>document.title = 'run'</script>"
    start = "import os, unittest\nclass Case(unittest.TestCase):\n    def test_it(self):\n"
    write("test_a.py", f"{start}        os.environ['MODE'] = '1'  {hostile}\n# hunter2hunter2")
    write("test_b.py", f"{start}        self.assertFalse('MODE' in os.environ)")
    flags = ("--test", "test_b.Case.test_it", "--factor", "test_order", "--budget", "10m")
    command = ("--format", "html", "--", "python", "-m", "unittest")
    html = recrash("explain", *flags, *command, env={"API_TOKEN": "hunter2hunter2"}).stdout
    page = visit(html, viewport={"width": 375, "height": 700}, color_scheme="dark")
    line = page.locator(".lines .here").first
    assert (line.get_attribute("data-line"), line.inner_text().endswith(hostile)) == ("4", True)
    assert "class Case" in page.locator(".lines").first.inner_text()
    tests = page.locator(".events b").all_inner_texts()
    assert tests == ["test_a.py::Case::test_it", "test_b.py::Case::test_it"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert "hunter2" not in html
