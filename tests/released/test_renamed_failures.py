"""Failures that a release stored, acknowledged and exported under an id that has since moved."""

import json
import shutil

import pytest

from recrash.model.codec import from_plain
from recrash.model.crash import Crash
from recrash.signature import Signer
from recrash.store.migrations.outlines import outlines_of
from released.data import FORMATS, HERE, unpack

HANGS = ("loop", "pool")  # which the tests do not wait for
MOVED = {
    "format-1": "asserted engine examples hoard logged marked said said_more",
    "format-2": "asserted engine marked",
}


def failures_in(folder):
    repros = json.loads((folder / "run.json").read_text())["repros"]
    return {repro["name"]: repro["signatures"][0] for repro in repros}


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def old_ids(request, tmp_path):
    """By repro, in a folder that has the programs, their store and their bundles."""
    shutil.copytree(HERE / "renamed", tmp_path, dirs_exist_ok=True)
    unpack(request.param / "renamed.tar.gz", tmp_path)
    then = failures_in(tmp_path)
    return {name: then[name]["id"] for name in MOVED[request.param.name].split()}


def test_none_is_news_and_each_keeps_its_acknowledgement(recrash, old_ids, tmp_path):
    programs = [next(tmp_path.glob(f"{name}.*")) for name in old_ids]
    repros = recrash.json("run", *programs, "-n", 1)["repros"]
    now = {repro["name"]: repro["signatures"][0] for repro in repros}
    assert {repro["name"]: repro["change"] for repro in repros} == dict.fromkeys(old_ids)
    assert {each["acknowledgement"]["note"] for each in now.values()} == {"known"}
    assert not {each["id"] for each in now.values()} & set(old_ids.values())
    for name in ("engine", "marked"):  # signed again at once, and when it was next seen
        assert now[name]["id"] in recrash("show", old_ids[name]).stdout


def test_each_bundle_reproduces(recrash, old_ids):
    bundles = [f"bundles/{name}.tar.gz" for name in old_ids]
    repros = recrash.json("run", *bundles, "-n", 1, "--results", "elsewhere")["repros"]
    assert [repro["reproduction"] for repro in repros] == ["reproduced"] * len(old_ids)


@pytest.mark.parametrize("old_ids", FORMATS[:1], indirect=True)
def test_an_id_that_two_repros_shared_means_each_ones_own_failure(recrash, old_ids, write):
    names = ("said", "said_more")
    (old,) = {old_ids[name] for name in names}
    for name in names:
        write(f"{name}.yaml", f"{{script: {name}.py, expect: {{signature: '{old}'}}}}")
    for _ in ("the night that renames them", "the next"):
        repros = recrash.json("run", "said.yaml", "said_more.yaml", "-n", 1)["repros"]
        assert [repro["reproduction"] for repro in repros] == ["reproduced"] * 2


@pytest.mark.parametrize("old_ids", FORMATS[:1], indirect=True)
def test_another_failure_takes_over_nothing(recrash, old_ids, write, tmp_path):
    other = "import sys\nsys.exit('the lamp is out')"
    write("said.py", other)
    (repro,) = recrash.json("run", "said.py", "-n", 2)["repros"]
    assert (repro["change"], repro["signatures"][0]["acknowledgement"]) == ("new", None)
    unpack(tmp_path / "bundles/said.tar.gz", tmp_path / "bundle")
    next(tmp_path.glob("bundle/*/files/said.py")).write_text(other)
    (repro,) = recrash.json("run", "bundle", "-n", 1)["repros"]
    assert repro["failures"] == 1 and repro["reproduction"] != "reproduced"


def test_a_hang_fits_what_later_rules_record_of_it(tmp_path):
    crashes = []
    for release in FORMATS[:2]:
        unpack(release / "renamed.tar.gz", tmp_path)
        seen = failures_in(tmp_path)
        crashes.append({name: from_plain(Crash, seen[name]["crash"]) for name in HANGS})
    then, now = crashes
    fitting = [
        (old, new)
        for old in HANGS
        for new in HANGS
        if any(Signer().fits(outline, now[new]) for outline in outlines_of(then[old], "", rules=1))
    ]
    assert fitting == [(name, name) for name in HANGS]
