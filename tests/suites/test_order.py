"""`explain` on suites whose tests depend on each other."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from recrash.model.job import StateProbe

PYTEST = ("--", sys.executable, "-m", "pytest", "-q", "tests")
ONLY_ORDER = ("--factor", "test_order")
POLLUTER = """
    import state
    def test_polluter():
        state.set_mode("odd")
"""
VICTIM = """
    import state
    def test_victim(given):
        assert state.settings["mode"] == "plain"
"""
A, Z = "tests/test_a.py::test_polluter", "tests/test_z.py::test_victim"


def explain(recrash, *flags, extra=()):
    return recrash.json("explain", "--no-patch", "--budget", "9m", *flags, *PYTEST, *extra, code=0)


def places(cause):
    return [(place["file"], place["line"]) for place in cause["places"]]


def plainly(cause, folder):
    words = shlex.split(cause["command"])
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True).stdout


def test_a_victim_gets_its_polluter_the_leak_a_recipe_and_a_command(recrash, suite, tmp_path):
    suite(a=POLLUTER, z=VICTIM, broken="def test_broken(): assert False")
    found = explain(recrash, "-o", "recipe.yaml", "-n", 2)
    (cause,) = found["causes"]
    assert (found["test"], cause["factor"], cause["kind"]) == (Z, "test_order", "victim")
    assert (cause["tests"], cause["leaked"]) == ([A], ["state.settings['mode']"])
    assert places(cause) == [("state.py", 5), ("tests/test_a.py", 3)]
    assert found["always_failing"] == ["tests/test_broken.py::test_broken"]
    assert "1 failed, 1 passed" in plainly(cause, tmp_path)
    (result,) = recrash.json("run", "recipe.yaml", "-n", 2, code=0)["repros"]
    assert (result["failures"], result["as_expected"]) == (2, True)
    bundled = exported_files(recrash)
    assert {"conftest.py", "tests/test_a.py"} <= bundled
    assert "tests/test_broken.py" not in bundled


def test_a_suite_that_passes_is_hunted_for_every_kind(recrash, suite):
    more = """
        import os
        calls = []
        def test_setter():
            os.environ["READY"] = "1"
        def test_brittle():
            assert os.environ["READY"]
        def test_twice():
            calls.append(1)
            assert len(calls) == 1
    """
    suite(a=VICTIM, b=more, m="", z=POLLUTER)
    causes = explain(recrash, "-n", 2)["causes"]
    found = {
        cause["test"].partition("::")[2]: (cause["kind"], *cause["tests"], *cause["leaked"])
        for cause in causes
    }
    assert found == {
        "test_victim": ("victim", "tests/test_z.py::test_polluter", "state.settings['mode']"),
        "test_brittle": ("brittle", "tests/test_b.py::test_setter", "$READY"),
        "test_twice": ("twice", "tests/test_b.py::test_twice", "test_b.calls"),
    }


def test_a_test_that_is_a_victim_and_fails_twice_is_said_to_be_both(recrash, suite, tmp_path):
    suite(a=POLLUTER, z=VICTIM + "        state.set_mode('used')")
    victim, twice = explain(recrash, "--test", Z)["causes"]
    assert (victim["kind"], victim["tests"], twice["kind"]) == ("victim", [A], "twice")
    assert "1 failed, 1 passed" in plainly(twice, tmp_path)


def test_many_tests_that_each_add_a_little(recrash, suite):
    adds = "import pytest, state\n@pytest.mark.parametrize('n', range(12))\n"
    suite(
        n=adds + "def test_adds(n): state.settings['seen'] = state.settings.get('seen', 0) + 1",
        z="import state\ndef test_victim(): assert state.settings.get('seen', 0) < 11",
    )
    said = recrash("explain", "--no-patch", "--test", Z, "-o", "recipe.yaml", *PYTEST).stdout
    assert re.search(r"fails (\d+)/\1 after \d+ other tests, 0/\d+ alone", said)
    assert "Through: state.settings['seen']" in said and "No 6 of those tests were" in said
    assert said.startswith("tests/test_n.py:3 (tests/test_z.py::test_victim): it is a victim")
    assert said.endswith("\nNext: recrash run recipe.yaml\n")
    assert recrash.json("run", "recipe.yaml", "-n", 2, code=0)["repros"][0]["failures"] == 2


def test_failing_twice_is_not_taken_for_why_it_failed_where_it_ran_once(recrash, suite):
    victim = """
        import os, state
        def test_victim():
            assert state.settings.pop("mode")
            assert os.environ.get("TZ", "UTC") in ("UTC", "UTC0")
    """
    suite(z=victim)
    recrash.env["TZ"] = "Asia/Tokyo"
    recrash("run", "-n", 1, *PYTEST)
    recrash.env["TZ"] = "UTC"
    causes = explain(recrash, "--test", Z, "-n", 4)["causes"]
    assert [(c["factor"], c["kind"]) for c in causes] == [
        ("timezone", None),
        ("test_order", "twice"),
    ]


def test_a_module_that_pollutes_when_it_is_imported(recrash, suite, tmp_path):
    suite(a=VICTIM, z="import state\nstate.set_mode('odd')\ndef test_innocent(): pass")
    (cause,) = explain(recrash, "--test", "./tests/test_a.py::test_victim")["causes"]
    assert cause["tests"] == ["tests/test_z.py"]
    assert "after the import of tests/test_z.py" in cause["evidence"]
    assert ("tests/test_z.py", 2) in places(cause)
    assert "1 failed, 1 deselected" in plainly(cause, tmp_path)


@pytest.mark.parametrize(
    ("pollutes", "checks", "leaked"),
    [
        ("os.chdir('/')", "os.path.exists('state.py')", "the working folder"),
        ("state.Registry.first = True", "not state.Registry.first", "state.Registry.first"),
        ("state.local.user = 1", "not vars(state.local)", "state.local.user"),
        ("mock.patch('os.getlogin', 1).start()", "callable(os.getlogin)", "os.getlogin"),
    ],
)
def test_each_kind_of_state_is_traced_and_put_back(
    attempt, suite, tmp_path, pollutes, checks, leaked
):
    top = "import os, state\nfrom unittest import mock\n"
    suite(a=f"{top}def test_polluter():\n {pollutes}", z=f"{top}def test_victim(): assert {checks}")
    asked = {"test_order": (A, Z), "state_probe": StateProbe((), (leaked,), (leaked,))}
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    made = attempt(list(PYTEST[1:]), cwd=str(tmp_path), env=env, test=Z, surroundings=asked)
    (change,) = (change for change in made.state_changes if change.name == leaked)
    assert (made.outcome, [frame.line for frame in change.stack]) == ("passed", [4])


def test_a_file_is_found_although_the_next_test_removes_it(recrash, suite, tmp_path):
    polluter = "import os\ndef test_polluter(): open('flag', 'w')\n"
    suite(
        a=polluter + "def test_cleans(): os.remove('flag')",
        z="import os\ndef test_victim(): assert not os.path.exists('flag')",
    )
    (cause,) = explain(recrash, "--test", Z)["causes"]
    assert (cause["tests"], cause["leaked"]) == ([A], ["the file flag"])
    assert (places(cause), (tmp_path / "flag").exists()) == ([("tests/test_a.py", 2)], False)


def test_a_victim_that_crashes(recrash, suite):
    victim = """
        import ctypes, state
        def test_victim():
            if state.settings["mode"] != "plain":
                ctypes.string_at(0)
    """
    suite(a=POLLUTER, z=victim)
    found = explain(recrash, "--test", Z, *ONLY_ORDER)
    assert (found["causes"][0]["tests"], "SIGSEGV" in found["signature"]["title"]) == ([A], True)


def test_an_order_in_an_xdist_worker_is_followed(recrash, suite, tmp_path):
    suite(a=POLLUTER + VICTIM)
    extra = ("-p", "xdist.plugin", "-n", 2, "--dist", "loadfile")
    (cause,) = explain(recrash, "-n", 2, "--test", A.replace("polluter", "victim"), extra=extra)[
        "causes"
    ]
    assert cause["tests"] == [A]
    assert "1 failed, 1 passed" in plainly(cause, tmp_path)


def test_an_unknown_test_is_refused_with_the_nearest_id(recrash, suite):
    suite(z=VICTIM)
    done = recrash("explain", "--test", "tests/test_z.py::test_victm", *PYTEST)
    assert (done.returncode, f"Did you mean {Z}" in done.stderr) == (2, True)


def test_minimize_keeps_the_polluter_and_conftest(recrash, suite, tmp_path):
    suite(a=POLLUTER, z=VICTIM + "    def test_other():\n        print('idle')")
    result = recrash.json("minimize", "--test", Z, "-o", "small.py", *PYTEST, code=0)
    small = (tmp_path / "small.py").read_text()
    assert (result["confirmed"], "test_victim" in small, "idle" in small) == (True, True, False)
    assert "test_m.py" not in (tmp_path / "small.yaml").read_text()
    (tmp_path / "tests/test_z.py").unlink()
    (again,) = recrash.json("run", "small.yaml", "-n", 2, code=0)["repros"]
    assert (again["failures"], again["as_expected"]) == (2, True)


def test_bisect_finds_the_commit_that_made_a_test_pollute(recrash, suite, write, tmp_path):
    def git(*words):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        return subprocess.check_output(["git", *identity, *words], cwd=tmp_path, text=True).strip()

    suite(a=VICTIM, z=POLLUTER.replace("odd", "plain"), broken="def test_broken(): assert False")
    git("init", "-q")
    commits = []
    for number in range(5):
        write("tests/test_z.py", POLLUTER if number >= 3 else POLLUTER.replace("odd", "plain"))
        git("add", "-A")
        git("commit", "-q", "--allow-empty", "-m", f"step {number}")
        commits.append(git("rev-parse", "HEAD"))
    flags = ("--test", "tests/test_a.py::test_victim", "--good", commits[0], "--bad", "HEAD")
    assert recrash.json("bisect", *flags, *PYTEST, code=0)["culprit"] == commits[3]


def exported_files(recrash):
    exported = recrash.json("export", "--test", Z, "-o", "bug", code=0)
    assert exported["reproduces"]
    assert "test_victim" in exported["signature"]["title"]
    return {name.removeprefix("files/") for name in exported["files"]}


def test_export_bundles_the_suite_of_a_test_that_is_not_explained(recrash, suite):
    suite(a=POLLUTER, z=VICTIM, broken="def test_broken(): assert False")
    recrash("run", "-n", 2, *PYTEST)
    assert {"conftest.py", "tests/test_a.py", "tests/test_broken.py"} <= exported_files(recrash)
