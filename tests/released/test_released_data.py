"""What each released format wrote opens whole. make_data.sh had that release write it."""

import json
import os
import shutil

import pytest

from recrash.model.codec import to_plain
from recrash.model.explanation import Explanation
from recrash.store import Database, Reader
from released.data import FORMATS, HERE, unpack


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def release(request, tmp_path):
    shutil.copytree(HERE / "programs", tmp_path, dirs_exist_ok=True)
    unpack(request.param / "store.tar.gz", tmp_path / "results")
    return request.param


def assert_holds(now, then, but=()):
    """Later releases may add fields."""
    if isinstance(then, dict):
        for key in then.keys() - but:
            assert_holds(now[key], then[key], but)
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_holds(one, other, but)
    else:
        assert now == then


def test_the_store_gives_the_documents_that_it_gave_then(recrash, release):
    def then(name):
        return json.loads((release / f"{name}.json").read_text())

    assert_holds(recrash.json("history"), then("history"))
    # `expect.earlier` was never in the manual, and is gone.
    assert_holds(recrash.json("show", 1), then("attempt"), but={"earlier"})
    # The acknowledgement came after the run, and the next step names a path from here.
    assert_holds(recrash.json("report"), then("run"), but={"acknowledgement", "next_step"})
    assert "is acknowledged: known https://example.com/1" in recrash("report").stdout
    assert recrash.json("classify", "--stored")["moves"] == []


def test_its_history_goes_on_and_nothing_is_new(recrash, release):
    repros = recrash.json("run", "cells.yaml", "login.py", "-n", 3)["repros"]
    assert [repro["change"] for repro in repros] == [None] * 3
    assert recrash.json("history", "login")["repros"][0]["runs"] == 2


def test_its_bundle_and_its_recipe_reproduce(recrash, release, tmp_path):
    recipe = shutil.copy(release / "recipe.yaml", tmp_path)
    repros = recrash.json("run", release / "bundle.tar.gz", "-n", 25)["repros"]
    assert [repro["reproduction"] for repro in repros] == ["reproduced"] * 2
    (repro,) = recrash.json("run", recipe, "-n", 2)["repros"]
    assert repro["failures"] in (0, 2) and all(each["expected"] for each in repro["signatures"])


def test_its_ids_are_todays_but_for_those_that_the_changelog_lists(recrash, release):
    then = dict(line.split("\t") for line in (release / "ids.tsv").read_text().splitlines())
    logs = recrash.json("classify", *then, cwd=HERE.parent / "parse")["logs"]
    now = {log["path"]: (log["signature"] or {}).get("id", "None") for log in logs}
    moved = {path for path in then if now[path] != then[path]}
    listed = ("tf-ghost", "rust", "rust-short", "rust-full") if release.name == "format-1" else ()
    assert moved == {f"logs/{name}.txt" for name in listed}


def test_its_explanation_is_still_shown(recrash, release):
    assert "hash_seed: fails 8/8 with hash seed" in recrash("report", 1, "--format", "html").stdout


def test_a_read_only_store_is_read_and_left_as_it_is(recrash, release, tmp_path):
    if os.geteuid() == 0:  # root writes anywhere, until it gives up the capability to
        recrash.argv = ("setpriv", "--bounding-set=-dac_override", *recrash.argv)
    store = tmp_path / "results/recrash/recrash.db"
    before = store.read_bytes()
    store.chmod(0o444)
    assert_holds(recrash.json("history"), json.loads((release / "history.json").read_text()))
    done = recrash("run", "login.py")
    assert (done.returncode, "cannot be written" in done.stderr) == (3, True)
    assert store.read_bytes() == before


def test_the_labels_of_a_heap_bugs_places_become_their_roles(tmp_path):
    unpack(HERE / "format-2/heap.tar.gz", tmp_path)
    (then,) = json.loads((tmp_path / "explain.json").read_text())["causes"]
    with Database(tmp_path / "results/recrash") as database:
        ((_, found),) = Reader(database).findings(Explanation, "explain", "twice")
    (cause,) = found.causes
    roles = ["access", "caller", "allocated", "allocated from", "freed", "freed from"]
    assert [place.role for place in cause.places] == roles
    assert_holds(to_plain(cause.places), then["places"])
    assert cause.meaning == then["meaning"]
