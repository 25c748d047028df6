import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("repros/**/*.md")]
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda p: str(p.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = (page.relative_to(ROOT) for page in ROOT.glob("docs/**/*.md"))
    assert [page for page in pages if f"({page})" not in readme] == []


def test_the_repros_that_need_no_download_do_as_they_say(recrash, write):
    examples = [
        block
        for block in blocks(ROOT / "docs/reference/repros.md", "yaml")
        if "matrix" not in block
    ]
    write("r.yaml", "---\n".join(examples))
    assert len(recrash.json("run", "r.yaml", "-n", 2, code=0)["repros"]) == 2


def test_the_library_example(tmp_path):
    (example,) = blocks(ROOT / "docs/reference/library.md", "python")
    done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True)
    assert b"failing 100%" in done.stdout
    assert b"SIGSEGV" in done.stdout


REFRESH = runpy.run_path(str(ROOT / "docs/refresh.py"))


@pytest.mark.slow
@pytest.mark.parametrize("page", REFRESH["PAGES"], ids=lambda page: page.name)
def test_the_output_shown_is_what_the_commands_give(page):
    def conclusions(text):
        """Without counts and seeds, which differ from run to run."""
        return set(re.findall(r"(?m)^\w+: fails \b|is better|yes, reproduced|^Recipe:", text))

    # The budget is long, so that a busy machine cuts nothing short.
    assert conclusions(REFRESH["refreshed"](page, "budget: 10m")) == conclusions(page.read_text())
