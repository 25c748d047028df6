"""Nights are real runs against one store; the executor alone is scripted, to make them quick."""

import itertools
import random

import pytest

from recrash.api.run import run_repros
from recrash.api.session import Session
from recrash.model.attempt import Attempt, Outcome
from recrash.model.config import Options, Targets
from recrash.model.crash import Crash, Kind
from recrash.model.stored import Request
from recrash.report.table import render_table


class Scripted:
    """Each letter is an attempt: `.` passes, and any other fails with a signature of its own."""

    capacity = slots = 1
    is_cluster = False

    def __init__(self, letters, hosts):
        self.letters, self.hosts, self.jobs = letters, itertools.cycle(hosts), []

    def submit(self, ticket, job):
        self.jobs.append((ticket, job))

    def collect(self, timeout):
        ticket, job = self.jobs.pop()
        letter = next(self.letters[job.warm])
        crash = None if letter == "." else Crash(Kind.EXCEPTION, f"{letter}Error")
        outcome = Outcome.FAILED if crash else Outcome.PASSED
        return [(ticket, Attempt(outcome, crash=crash, warm=job.warm, host=next(self.hosts)))]

    def log_to(self, path):
        pass

    def close(self):
        pass


@pytest.fixture
def night(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("job.yaml", "script: job.py\nattempts: 20")
    write("job.py", "")

    def night(letters, fresh=None, hosts=("here",), target="job.yaml", **options):
        cycles = {False: itertools.cycle(fresh or letters), True: itertools.cycle(letters)}
        monkeypatch.setattr(Session, "_start_executor", lambda _: Scripted(cycles, hosts))
        night.run = run_repros(Request(Targets((target,)), Options(**options))).result
        return night.run.repros[0]

    return night


def test_a_bugs_life(night, write):
    assert night(".").change is None
    write("job.py", "# edited")
    new = night("A")
    assert (new.change, new.differences) == ("new", ("file job.py changed",))
    assert night("A").change is None
    assert night("A...").change == "better"
    assert night("A...").change is None
    assert night("AAA.").change == "worse"
    assert night(".").change == "fixed"
    assert night(".").change is None
    assert night("A" + "." * 99).change == "regressed"
    assert night("B" + "." * 99).change == "new"


def test_the_first_night_is_new_only_if_unexpected(night, write):
    write("known.yaml", "script: job.py\nexpect: failing")
    assert night("A", target="known.yaml").change is None
    assert night("A").change == "new"


def test_suspicion_buys_attempts_unless_n_fixed_the_count(night):
    night("A" + "." * 19, attempts=600)
    assert night("A" + "." * 19).attempts == 20
    assert night("A....", attempts=20).attempts == 20
    suspected = night("A..")
    assert (suspected.attempts, suspected.change) == (100, "worse")


def test_a_short_absence_is_no_fix_and_says_what_would_be(night):
    night("A" + "." * 32, attempts=600)
    absent = night(".", attempts=10)
    assert absent.change is None
    assert f"{absent.attempts_to_settle} more clean attempts" in render_table(night.run)
    assert night(".", attempts=absent.attempts_to_settle).change == "fixed"


def test_one_signature_of_two_can_go_and_come_back(night):
    night("AB..", attempts=100)
    assert night("AA..", attempts=100).change is None
    assert night("AB..", attempts=100).change == "regressed"


def test_a_namesake_has_its_own_history_but_a_moved_repro_keeps_it(night, write, tmp_path):
    write("a/repro.yaml", "code: one")
    write("b/repro.yaml", "code: two")
    night("A", target="a")
    assert night(".", target="b").change is None
    (tmp_path / "b").rename(tmp_path / "c")
    assert night("B", target="c").change_summary == "BError, not seen in 5 earlier attempts"


def test_warm_rates_are_kept_apart_and_new_signatures_confirmed(night):
    night(".", attempts=100)
    warm = night("AB", fresh="A", warm=True, attempts=100)
    assert warm.warm and warm.attempts == 100
    assert [signature.seen_fresh for signature in warm.signatures] == [True, False]
    assert "BError was seen in forked attempts, but not in 5 fresh attempts" in warm.notes
    assert "(warm)" in render_table(night.run)
    assert night(".", attempts=100).change is None


def test_a_failure_that_keeps_to_one_host(night):
    notes = night("A..", hosts=("x", "y", "z"), attempts=30).notes
    assert notes == ("AError keeps to the host x: 10/10 there, 0/20 elsewhere",)
    assert night("A" + "." * 29, hosts=("x", "y", "z"), attempts=30).notes == ()


def test_an_expected_flake_is_a_surprise_only_once_it_is_ruled_out(night, write):
    write("flake.yaml", "script: job.py\nexpect: flaky")
    assert night(".", target="flake.yaml", attempts=100).as_expected
    assert not night(".", target="flake.yaml", attempts=400).as_expected


def test_quiet_and_fail_on_change_agree(recrash, write):
    def outcome():
        done = recrash("run", "job.py", "-n", 2, "--quiet", "--fail-on", "change")
        return done.returncode, bool(done.stdout), done.stderr

    write("job.py", "")
    assert outcome() == (0, False, "")
    write("job.py", "1 / 0")
    assert outcome() == (1, True, "")
    assert outcome() == (0, False, "")


def long_tail(draw, new_bug=0.0):
    """100 attempts at a 30% race whose twenty symptoms fall off as 1/n² does."""
    weights = [1 / n**2 for n in range(1, 21)]
    return "".join(
        "Z"
        if draw.random() < new_bug
        else draw.choices("ABCDEFGHIJKLMNOPQRST", weights)[0]
        if draw.random() < 0.3
        else "."
        for _ in range(100)
    )


@pytest.mark.slow
def test_a_flake_with_twenty_symptoms_pages_rarely_and_a_new_bug_soon(night, write):
    pages = []
    for seed in range(4):
        draw, target = random.Random(seed), f"job-{seed}.yaml"
        write(target, "script: job.py\nattempts: 100")
        night(long_tail(draw), target=target)
        pages.append(sum(bool(night(long_tail(draw), target=target).change) for _ in range(50)))
        assert "new" in [night(long_tail(draw, 0.2), target=target).change for _ in range(2)]
    assert sum(pages) <= len(pages)
