"""Runs every recrash command in the docs and in `--help`, as typed, in a small project.

Those that are shown with their output are run by test_docs.py.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import click
import pytest

from recrash.cli.root import COMMANDS, root

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("repros/**/*.md")]
# These need a package index, a cluster, a live process, a CI job or a fix, which other tests bring.
# The guide to a flaky test runs `explain` on a test.
ONLY_PARSED = (
    *("--package", "--scheduler", "4242", "tox", "--changed", "--check-fix", "reports/", "--test"),
)
SLOW = ("explain --help", "docs/reference/minimize.md", "docs/reference/bisect.md")

FLAKY = 'assert next(iter({"cat", "dog"})) == "cat", "the labels are swapped"\n'
SOUND = "labels = ['cat', 'dog']\n"
SCRIPTS = ("train.py", "before.py")
LOG = """\
Traceback (most recent call last):
  File "train.py", line 1, in <module>
AssertionError: the labels are swapped
"""
FILES = {
    "after.py": SOUND,
    "package/train.py": "print(1 / 0)",
    "images/a.txt": "cat",
    "load.py": "int(open('images/a.txt').read())",
    # The budget is long, so that a busy machine cuts nothing short.
    "recrash.yaml": "budget: 10m\nsampling: {max_attempts: 30}",
    "recipe.yaml": "script: train.py\nfactors: {hash_seed: 1}",
    "old/recipe.yaml": "command: ['false']",
    "new/recipe.yaml": "command: ['true']",
    "repros/split-data.yaml": "command: ['false']\ntags: [starter]",
    "repros/albert-save.yaml": "code: 1 / 0",
    "report.txt": f"```python\n{FLAKY}```\n\n```\n{LOG}```\n",
    **dict.fromkeys(("crash.txt", "crash.log", "logs/a.txt", "logs/b.txt"), LOG),
    "Makefile": "all:\n",
    ".gitignore": "results/",
    ".github/workflows/.keep": "",
}


def lines_in(text):
    return re.findall(r"^(?:\$ | *)((?:python \S+ 2>&1 \| )?recrash [a-z].*)", text, re.MULTILINE)


def documented():
    """Page -> its lines, in order. An example of `--help` is left out if a page has it too."""
    found = {}
    for page in PAGES:
        fences = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        shell = "".join(text for language, text in fences if language in ("", "sh"))
        found[str(page.relative_to(ROOT))] = [
            line.split("  #")[0].strip() for line in lines_in(shell)
        ]
    seen = {line for lines in found.values() for line in lines}
    for name in COMMANDS:
        examples = lines_in(root.get_command(click.Context(root), name).help.partition("\b")[2])
        assert examples, f"{name} --help has no example"
        found[f"{name} --help"] = [line for line in examples if line not in seen]
    return {source: lines for source, lines in found.items() if lines}


def programs(line):
    return dict.fromkeys(SCRIPTS, line) | {"tests/test_io.py": f"def test_labels():\n    {line}"}


def write_all(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def project(tmp_path_factory, command_in):
    """Its scripts were sound at v1.4 and on main, and its store holds one run, which failed."""
    if not (shutil.which("git") and shutil.which("make")):
        pytest.skip("git or make is not installed")
    folder = tmp_path_factory.mktemp("project")
    for name in ("configs", "docs/examples"):
        shutil.copytree(ROOT / name, folder / name)
    git = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    write_all(folder, FILES | programs(SOUND))
    steps = f"git init -qb main && git add . && {git} commit -qm sound && git tag v1.4"
    subprocess.run(steps, shell=True, cwd=folder, check=True)
    write_all(folder, programs(FLAKY))
    steps = f"git checkout -qb work && {git} commit -qam flaky"
    subprocess.run(steps, shell=True, cwd=folder, check=True)
    run = command_in(folder).json("run", "repros", "-n", 1, code=1)
    return folder, run["repros"][0]["signatures"][0]["id"]


@cache
def failing_seed():
    for seed in map(str, range(1, 50)):
        env = os.environ | {"PYTHONHASHSEED": seed}
        if subprocess.run([sys.executable, "-c", FLAKY], env=env, capture_output=True).returncode:
            return seed
    raise AssertionError("the flake never fails")


def with_real_ids(line, signature):
    line = re.sub(r"\b[0-9a-f]{10}\b", signature, line)
    return re.sub(r"^(recrash (?:show|replay|export|report)) \d{1,9}\b", r"\1 1", line)


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(lines, id=source, marks=[pytest.mark.slow] if source in SLOW else [])
        for source, lines in documented().items()
    ],
)
def test_they_run(lines, project, recrash, tmp_path):
    folder = shutil.copytree(project[0], tmp_path / "project")
    for line in lines:
        name, *words = shlex.split(line.partition("recrash ")[2])
        if any(flag in words for flag in ONLY_PARSED):
            root.get_command(click.Context(root), name).make_context(name, words)
            continue
        if "-o" in words:  # the project has stand-ins for what other pages start from
            (folder / words[words.index("-o") + 1]).unlink(missing_ok=True)
        done = subprocess.run(
            with_real_ids(line, project[1]),
            shell=True,
            cwd=folder,
            # To keep a flake's rate takes minimize ten times the attempts, as its own tests show.
            env=recrash.env | ({"PYTHONHASHSEED": failing_seed()} if name == "minimize" else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        said = f"{line}\n{done.stdout}{done.stderr}"
        assert done.returncode in ((0, 1) if name in ("run", "replay", "watch") else (0,)), said
        assert "recrash/cli" not in done.stderr, said
        assert name != "explain" or "hash_seed: fails" in done.stdout, said
