import json
import os
import re
import shlex
import signal
import subprocess
import sys

import pytest


def regression(repo, share=1, name="lib.py"):
    good = repo.rate(0, name)
    repo.idle(2)
    culprit = repo.rate(share, name)
    repo.idle(2)
    return good, culprit


def test_a_flaky_regression_is_found_and_the_repository_is_untouched(repo, bisect):
    good, culprit = regression(repo, 0.4)
    repo.write({"lib.py": "raise SystemExit('uncommitted')\n", "staged.txt": "new"})
    repo.git("add", "staged.txt")
    before = repo.snapshot()
    found = bisect(good, "HEAD")
    assert (found["culprit"], found["direction"]) == (culprit, "regression")
    assert found["probability"] >= 0.95
    assert found["attempts"] == sum(each["attempts"] for each in found["candidates"])
    assert "uncommitted changes" in " ".join(found["notes"])
    assert repo.snapshot() == before


@pytest.mark.parametrize("named_correctly", [True, False])
def test_a_fix_is_found_whichever_way_the_ends_are_named(repo, bisect, named_correctly):
    old = repo.rate(1)
    repo.idle(2)
    fix = repo.rate(0)
    repo.idle(1)
    found = bisect("HEAD", old) if named_correctly else bisect(old, "HEAD")
    assert (found["culprit"], found["direction"]) == (fix, "fix")
    assert ("side of --good" in " ".join(found["notes"])) != named_correctly


def test_a_commit_that_fails_in_another_way_leaves_a_range(repo, bisect):
    good = repo.rate(0)
    repo.idle(1)
    other = repo.rate(1, error="ValueError('no file was given')")
    first_bad = repo.rate(1)
    repo.idle(1)
    found = bisect(good, "HEAD")
    assert (found["culprit"], found["conclusion"]) == (None, "range")
    assert [suspect["id"] for suspect in found["range"]] == [other, first_bad]
    said = bisect(good, "HEAD", text=True).stdout
    assert f"{other[:10]} is no evidence, because it fails in another way" in said
    log = repo.git(*said.splitlines()[-1].removeprefix("Next: git ").split())
    assert re.findall(r"^commit (\w+)", log, re.MULTILINE) == [first_bad, other]


def test_an_old_flake_does_not_distract_from_the_new_failure(repo, bisect):
    source = "def work(luck):\n    if luck < 0.5:\n        raise KeyError('old')\n"
    good = repo.commit({"lib.py": source})
    repo.idle(2)
    culprit = repo.commit({"lib.py": source + "    if luck > 0.7:\n        raise OSError('new')\n"})
    repo.idle(1)
    found = bisect(good, "HEAD")
    assert found["culprit"] == culprit
    assert "OSError" in found["signature"]["title"]


def test_ends_that_fail_alike_have_no_culprit(repo, bisect):
    good = repo.rate(1)
    repo.idle(4)
    found = bisect(good, "HEAD")
    assert (found["culprit"], found["conclusion"]) == (None, "no-difference")


def test_ends_that_never_fail_stop_at_the_limit(repo, bisect):
    good = repo.rate(0)
    repo.idle(2)
    found = bisect(good, "HEAD", "--max-attempts", 9, "check.py")
    assert (found["conclusion"], found["attempts"], found["probability"]) == ("no-failure", 9, None)


def test_a_search_cut_short_keeps_a_range_with_the_culprit_in_it(repo, bisect):
    good, culprit = regression(repo)
    found = bisect(good, "HEAD", "--max-attempts", 3, "check.py")
    assert (found["culprit"], found["cut_short"], found["attempts"]) == (None, "attempts", 3)
    assert culprit in [suspect["id"] for suspect in found["range"]]


def test_the_next_step_after_the_limit_finishes_the_search(repo, bisect, recrash, tmp_path):
    good, culprit = regression(repo)
    last = bisect(good, "HEAD", "--max-attempts", 3, "check.py", text=True).stdout.splitlines()[-1]
    words = shlex.split(last.partition(": recrash ")[2])
    env = {"TICKETS": str(tmp_path / "tickets")}
    assert recrash.json(*words, cwd=repo.folder, env=env)["culprit"] == culprit


def test_a_build_that_the_budget_ends_is_not_called_broken(repo, bisect):
    good, _ = regression(repo)
    found = bisect(good, "HEAD", "--budget", "0.5s", "--build", "sleep 3000", "check.py")
    assert (found["cut_short"], found["attempts"]) == ("budget", 0)
    assert not any(candidate["skipped"] for candidate in found["candidates"])


def test_the_build_runs_once_in_each_checkout_and_a_broken_one_is_skipped(
    repo, bisect, recrash, tmp_path
):
    good = repo.rate(0, "lib.in")
    broken = repo.commit({"broken": "yes"})
    repo.commit({"broken": ""})
    culprit = repo.rate(1, "lib.in")
    repo.commit({"broken": "yes"})
    last = repo.commit({"broken": ""})
    build = f"git rev-parse HEAD >> {tmp_path}/built; test ! -s broken; cp lib.in lib.py"
    assert bisect(good, last, "--build", build, "check.py")["culprit"] == culprit
    built = (tmp_path / "built").read_text().split()
    assert len(built) == len(set(built))
    assert not (repo.folder / "lib.py").exists()
    done = bisect(good, broken, "--build", build, "check.py", text=True)
    assert done.returncode == 3
    assert "cannot be built" in done.stderr
    assert recrash.json("report", "--results", tmp_path / "store", 2)["status"] == "finished"


def test_a_command_runs_in_the_same_place_and_imports_the_checkout(repo, bisect, tmp_path):
    good, culprit = regression(repo, name="code/lib.py")
    repo.write(
        {"tools/probe.py": "import lib, os\nassert os.getcwd().endswith('tools')\nlib.work()"}
    )
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "editable.pth").write_text(f"{repo.folder}/code\n")
    command = ("--", "python", repo.folder / "tools/probe.py")
    found = bisect(
        good, "HEAD", *command, cwd=repo.folder / "tools", env={"VIRTUAL_ENV": str(venv)}
    )
    assert found["culprit"] == culprit


def test_a_yaml_repro_takes_its_files_from_the_checkout(repo, bisect):
    good, culprit = regression(repo, name="lib.in")
    repo.write({"r.yaml": "script: check.py\nfiles: [lib.in]\nsetup: cp lib.in lib.py\n"})
    assert bisect(good, "HEAD", "r.yaml")["culprit"] == culprit


def test_a_script_that_both_ends_track_follows_the_commits(repo, bisect):
    good = repo.commit({"app.py": "print(1)\n"})
    repo.idle(1)
    culprit = repo.commit({"app.py": "print(1 / 0)\n"})
    repo.idle(1)
    assert bisect(good, "HEAD", "app.py")["culprit"] == culprit


def test_a_script_added_later_is_held_constant(repo, bisect):
    good = repo.rate(0)
    repo.commit({"late.py": "pass\n"})
    culprit = repo.rate(1)
    repo.idle(1)
    repo.commit({"late.py": "import lib\nlib.work()\n"})
    assert bisect(good, "HEAD", "late.py")["culprit"] == culprit


def test_a_culprit_on_a_merged_branch_is_found(repo, bisect):
    good = repo.rate(0)
    repo.git("checkout", "-qb", "side")
    repo.idle(2)
    culprit = repo.rate(1)
    repo.idle(1)
    repo.git("checkout", "-q", "main")
    repo.idle(2)
    merge = repo.merge("side")
    repo.idle(1)
    found = bisect(good, "HEAD")
    assert found["culprit"] == culprit
    assert merge[:10] in found["notes"][0]
    assert found["probability"] >= 0.95


def test_a_merge_of_two_sound_parents_is_itself_to_blame(repo, bisect):
    source = "import os\ndef work(luck):\n    assert not {'a', 'b'} <= set(os.listdir())\n"
    good = repo.commit({"lib.py": source})
    repo.git("checkout", "-qb", "side")
    repo.commit({"a": ""})
    repo.git("checkout", "-q", "main")
    repo.commit({"b": ""})
    merge = repo.merge("side")
    found = bisect(good, "HEAD")
    assert found["culprit"] == merge
    assert "itself" in found["notes"][0]


def test_a_branch_that_never_had_the_bug_is_not_credited_with_the_fix(repo, bisect):
    repo.rate(0)
    repo.git("branch", "side")
    bad = repo.rate(1)
    repo.git("checkout", "-q", "side")
    repo.idle(2)
    repo.commit({"lib/__init__.py": "def work(luck):\n    pass\n"})
    repo.git("checkout", "-q", "main")
    merge = repo.merge("side")
    found = bisect("HEAD", bad)
    assert (found["culprit"], found["direction"]) == (merge, "fix")
    assert "could not be searched" in found["notes"][0]


def test_ends_on_two_branches_may_differ_by_a_fix_on_the_good_one(repo, bisect):
    repo.rate(1)
    repo.git("checkout", "-qb", "stable")
    repo.idle(1)
    fix = repo.rate(0)
    repo.idle(1)
    repo.git("checkout", "-q", "main")
    repo.idle(2)
    found = bisect("stable", "main")
    assert (found["culprit"], found["direction"]) == (fix, "fix")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_search_leaves_the_repository_alone(repo, recrash, tmp_path, stop):
    good = repo.rate(0)
    os.mkfifo(recrash.share(tmp_path / "reached"))
    waits = f"open({str(tmp_path / 'reached')!r}, 'w').close()\nimport time\ntime.sleep(600)\n"
    repo.commit({"lib.py": waits})
    repo.rate(1)
    before = repo.snapshot()
    recrash.folder = repo.folder
    flags = ("--good", good, "--bad", "HEAD", "-j", 1, "--results", tmp_path / "store")
    env = {"TICKETS": str(tmp_path / "tickets")}
    process = recrash.start("bisect", *flags, "--format", "json", "check.py", env=env)
    (tmp_path / "reached").read_text()
    process.send_signal(stop)
    printed, _ = process.communicate()
    assert repo.snapshot() == before
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert len(json.loads(printed)["range"]) == 2


@pytest.mark.parametrize(
    ("good", "flags", "said"),
    [
        ("nonsense", (), "there is no commit 'nonsense'"),
        ("--all", (), "there is no commit"),
        ("HEAD", (), "the same commit"),
        ("HEAD~", ("--build", "pip install -e ."), "into one environment"),
    ],
)
def test_bad_usage_is_named(repo, bisect, good, flags, said):
    repo.idle(2)
    done = bisect(good, "HEAD", *flags, "check.py", text=True)
    assert done.returncode == 2
    assert said in done.stderr


def test_export_names_the_culprit(repo, bisect, recrash, tmp_path):
    good, culprit = regression(repo)
    store = ("--results", tmp_path / "store")
    recrash("run", "check.py", *store, cwd=repo.folder, env={"TICKETS": str(tmp_path / "tickets")})
    bisect(good, "HEAD")
    assert f"came with {culprit[:10]}" in recrash("export", *store, "--format", "markdown").stdout


@pytest.mark.parametrize("kind", ["worktree", "shallow", "partial"])
def test_other_kinds_of_clone_are_searched_and_left_alone(repo, bisect, tmp_path, kind):
    repo.idle(2)
    good, culprit = regression(repo)
    repo.git("config", "uploadpack.allowFilter", "true")
    other = tmp_path / "other"
    limit = {"shallow": "--depth=6", "partial": "--filter=blob:none"}.get(kind)
    if limit:
        repo.git("clone", "-q", limit, repo.folder.as_uri(), str(other))
    else:
        repo.git("worktree", "add", "-q", "--detach", str(other))
    (other / "check.py").write_text("import lib\nlib.work()\n")
    repo.folder = other if limit else repo.folder
    before = repo.snapshot()
    assert bisect(good, "HEAD", cwd=other)["culprit"] == culprit
    assert repo.snapshot() == before


def test_a_submodule_is_at_the_commit_that_each_checkout_names(repo, bisect, tmp_path):
    inner = type(repo)(repo.folder / "lib")
    sound = inner.rate(0, "__init__.py")
    repo.git("submodule", "add", "-q", "./lib", "lib")
    good = repo.idle(1)
    repo.idle(1)
    assert inner.rate(1, "__init__.py") != sound
    repo.git("add", "lib")
    culprit = repo.idle(1)
    repo.idle(1)
    assert bisect(good, "HEAD")["culprit"] == culprit


def test_warm_attempts_import_each_checkout_anew(repo, bisect):
    good, culprit = regression(repo, name="src/lib.py")
    found = bisect(good, "HEAD", "--warm", "check.py")
    assert (found["culprit"], found["warm"]) == (culprit, True)
