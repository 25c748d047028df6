"""`explain --changed`, and how its answer is shown under GitHub Actions."""

import subprocess
from pathlib import Path

import pytest
import yaml

from recrash.jobs.explain.changes import Changes, changes_since
from recrash.model.attempt import Excerpt, Place
from recrash.model.explanation import Cause, Explanation
from recrash.report.gate import render_without_a_cause
from recrash.report.github import annotations
from recrash.stats.intervals import anytime_interval
from simulation import TESTS, investigate

OLD = """\
import random, unittest
class Old(unittest.TestCase):
    def test_flaky(self):
        self.assertGreater(random.random(), 0.5)
"""
SOUND = "    def test_sound(self):\n        pass\n"
FLAKY = """\
    def test_new(self):
        number = random.random()
        self.assertGreater(number, 0.3)
"""
GATE = ("--changed", "main", "--fail-on", "cause", "--factor", "random_seed", "--budget", "10m")
UNITTEST = ("--", "python", "-m", "unittest")


@pytest.fixture
def git(tmp_path, write):
    def git(*words):
        settings = ("-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=0")
        subprocess.run(["git", *settings, *words], cwd=tmp_path, check=True, capture_output=True)

    write("test_a.py", OLD)
    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "-m", "Start")
    git("switch", "-c", "branch")
    return git


def test_only_new_and_edited_functions_count(git, write, tmp_path):
    write("test_b.py", "def test_same(a): 1\ndef test_edited(): 1\ndef test_moved(): 1")
    write("test_newer.py", "def test_same(): a ?? 1\ndef test_edited():\n    a ?? 1")
    git("add", ".")
    git("commit", "-m", "More")
    tidied = "def test_same(a: int) -> None:\n 'Words.'\n (1)  # more\n"
    write("test_b.py", tidied + "@mark\ndef test_edited(): 1")
    write("test_c.py", "def test_moved(): 1\nclass TestNew(Base): pass")
    write("test_newer.py", "def test_same(): a ?? 1\ndef test_edited():\n    a ?? 2")
    changes = changes_since("HEAD", str(tmp_path))
    chosen = [
        "test_b.py::test_edited[1]",
        "test_c.py::TestNew::test_it",
        "test_newer.py::test_edited",
    ]
    others = ["test_b.py::test_same", "test_c.py::test_moved", "test_newer.py::test_same"]
    assert [test for test in chosen + others if changes.includes(test, str(tmp_path))] == chosen


def test_a_new_flake_stops_it_and_is_annotated(git, recrash, write, tmp_path):
    write("test_a.py", OLD + FLAKY)
    git("commit", "-am", "Add a test")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(tmp_path)}
    github["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary.md")
    done = recrash("explain", *GATE, "--no-patch", *UNITTEST, env=github)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "::error file=test_a.py,line=6,title=recrash%3A test_a.py%3A%3AOld" in done.stdout
    assert "::test_flaky" not in done.stdout
    assert "test_a.py:6" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize("command", [UNITTEST, ("--", "sh", "-c", "pytest -p no:xdist")])
def test_an_old_flake_does_not_stop_it(git, recrash, write, command):
    done = recrash("explain", *GATE, *command)
    assert (done.returncode, done.stdout) == (
        0,
        "No test that the command runs is new or edited.\n",
    )
    write("test_a.py", OLD + SOUND)
    only_order = [word.replace("random_seed", "test_order") for word in GATE]
    found = recrash.json("explain", *only_order, *command, code=0)
    assert (found["changed_tests"], found["causes"]) == (["test_a.py::Old::test_sound"], [])


def test_a_planted_warning_does_not_stop_it(git, recrash, write):
    write("test_b.py", "def test_it(recwarn):\n    assert not recwarn.list\n")
    git("add", ".")
    only_gc = (*GATE[:4], "--factor", "gc", "--budget", "15s")
    found = recrash.json("explain", *only_gc, "--", "pytest", code=0)
    assert (found["changed_tests"], found["causes"]) == (["test_b.py::test_it"], [])


def simulated_gate(ghost, *changed, **keywords):
    names = frozenset((test.partition("::")[2].partition("[")[0],) for test in changed)
    changes = Changes("main", {"/simulated/test_it.py": names})
    return investigate(ghost, 0, is_suite=True, changes=changes, **keywords)


def searched_alone(machine):
    return {each.treatment.test for each in machine.requests} - {None}


def test_a_lone_test_gets_the_whole_default_budget_only_once_it_has_failed():
    sound = simulated_gate(lambda _: False, TESTS[2], seconds=2)[1]
    flaky = simulated_gate(lambda world: world.chance(0.3), TESTS[2], seconds=2)[1]
    assert sound.clock < 55 and 80 < flaky.clock < 115


def test_the_default_budget_has_a_turn_for_every_function():
    tests = tuple(f"test_it.py::test_{n}[{case}]" for n in range(15) for case in range(3))
    found, machine = simulated_gate(lambda _: False, *tests, tests=tests, seconds=5)
    assert searched_alone(machine) >= set(tests[::3])
    assert not any("no time" in note for note in found.notes)
    assert "in 15 of 15 functions" in found.notes[-1]


def test_ten_quick_tests_take_under_two_minutes():
    tests = tuple(f"test_it.py::test_{n}" for n in range(10))
    machine = simulated_gate(lambda _: False, *tests, tests=tests, seconds=1)[1]
    assert searched_alone(machine) == set(tests)
    assert machine.clock < 120


@pytest.mark.parametrize(
    ("factor", "fails"),
    [
        ("random_seed", lambda world: world.unlucky("random_seed", 0.05)),
        ("row_order", lambda world: world.get("row_order")),
    ],
)
def test_one_flaky_case_among_sixty_of_a_function_is_found(factor, fails):
    tests = tuple(f"test_it.py::test_it[{case}]" for case in range(60))

    def ghost(world):
        return world.test == tests[47] and fails(world)

    found, _ = simulated_gate(ghost, *tests, tests=tests, seconds=1)
    assert [(cause.test, cause.factor) for cause in found.causes] == [(tests[47], factor)]


def test_a_function_is_first_searched_through_a_case_that_passes():
    tests = tuple(f"test_it.py::test_it[{case}]" for case in range(3))
    machine = simulated_gate(lambda world: world.test == tests[0], *tests, tests=tests, seconds=5)[
        1
    ]
    assert next(filter(None, (each.treatment.test for each in machine.requests))) == tests[1]


def test_a_function_with_a_cause_is_not_explained_again_for_each_of_its_cases():
    tests = tuple(f"test_it.py::test_it[{case}]" for case in range(3))
    found, _ = simulated_gate(lambda world: world.get("row_order"), *tests, tests=tests, seconds=1)
    assert [cause.test for cause in found.causes] == [tests[0]]


def test_tests_that_a_given_budget_had_no_turn_for_are_counted_first_and_no_margin_is_claimed():
    found, machine = simulated_gate(lambda _: False, *TESTS, seconds=5, budget=120)
    first, missed, together, count, *listed = render_without_a_cause(found, "table").splitlines()
    turns = len(searched_alone(machine))
    assert first.startswith("No cause was confirmed, in ") and machine.clock < 130
    assert missed.startswith(f"There was no time to search {6 - turns} of the changed tests")
    assert together.endswith(f"in {turns} of 6 functions.")
    assert (count, tuple(map(str.strip, listed))) == ("6 changed tests:", TESTS)


def test_a_shallow_clone_is_told_the_cure(git, recrash, tmp_path):
    git("commit", "--allow-empty", "-m", "Later")
    git("clone", "--depth=1", tmp_path.as_uri(), "one")
    git("clone", "--depth=1", "--no-single-branch", tmp_path.as_uri(), "all")
    for clone, problem in (("one", "is not in this clone"), ("all", "shares no commit")):
        done = recrash("explain", *GATE, *UNITTEST, cwd=tmp_path / clone)
        assert done.returncode == 2
        assert f"--changed main: {problem}" in done.stderr
        assert "fetch-depth: 0" in done.stderr


def test_a_repros_text_cannot_become_a_workflow_command():
    text = "a,b\n::error::100%\r"
    place = Place("a,b.py", 1, None, text, "change")
    cause = Cause("gc", None, None, {}, False, text, text, text, (place,), test=text)
    found = Explanation(text, None, anytime_interval(0, 1), 0, 1, (cause,), None, 1)
    sources = {("a,b.py", 1): Excerpt("/checkout/a,b.py", 1, 1, (text,))}
    (line,) = annotations(found, sources, "/checkout", is_fatal=False)
    assert line.splitlines() == [line]
    assert line.startswith("::warning file=a%2Cb.py,line=1,title=recrash%3A a%2Cb")
    assert "100%25" in line


def test_no_input_of_the_action_is_spliced_into_a_script():
    action = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
    assert [step for step in action["runs"]["steps"] if "${{" in step.get("run", "")] == []
