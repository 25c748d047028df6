"""What one surveyed attempt sees of a real program."""

import sys

import pytest

from recrash.jobs.explain.engine.survey import Use, survey_of, surveyed
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.repro import Step
from supervising import attempt  # noqa: F401

NEVER_ABSENT = {Use.WRITES}  # outside an overlay


@pytest.fixture
def survey(attempt, write):  # noqa: F811
    def make(source, step=None):
        path, treatment = write("test_job.py", source), surveyed(Treatment())
        made = attempt(
            step or Step(script=path.name),
            cwd=str(path.parent),
            env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            surroundings={"hooks": dict(treatment.watch)},
        )
        assert made.outcome in ("passed", "failed"), made.reason
        return survey_of([Trial(treatment, made)])

    return make


@pytest.mark.parametrize(
    ("line", "use"),
    [
        ("random.choice('ab')", Use.DRAWS),
        ("random.Random().random()", Use.DRAWS),
        ("uuid.uuid4()", Use.ENTROPY),
        ("datetime.date.today()", Use.CLOCK),
        ("logging.warning('it has a time')", Use.CLOCK),
        ("time.perf_counter()", Use.TIMER),
        ("datetime.datetime(2020, 1, 1).timestamp()", Use.LOCAL_TIME),
        ("threading.Thread(target=int).start()", Use.THREADS),
        ("subprocess.run('true')", Use.PROCESSES),
        ("glob.glob('*')", Use.LISTINGS),
        ("os.cpu_count()", Use.CPUS),
        ("socket.socket().bind(('127.0.0.1', 0))", Use.SHARED),
    ],
)
def test_a_use_is_seen_at_the_programs_own_line(survey, line, use):
    modules = "datetime, glob, logging, os, random, socket, subprocess, threading, time, uuid"
    found = survey(f"import {modules}\n{line}")
    assert [place.line for place in found.places(use) if place.line] == [2]
    assert found.is_complete


@pytest.mark.parametrize(
    ("source", "draws"),
    [
        ("import random\nrandom.seed(1)\nrandom.random()", False),
        ("import numpy\nnumpy.random.default_rng(1).random()", False),
        ("import numpy\nnumpy.random.default_rng().random()", True),
        ("import numpy\nnumpy.random.rand()\nnumpy.random.seed(1)", True),
    ],
)
def test_only_a_generator_without_a_seed_counts(survey, source, draws):
    assert survey(source).may(Use.DRAWS) is draws


def test_what_imports_and_pytest_do_is_not_the_programs(survey):
    source = "import decimal, json, logging, tempfile\ndef test_it():\n    pass"
    for found in (survey(source), survey(source, [sys.executable, "-m", "pytest"])):
        assert {use for use in Use if found.may(use)} <= NEVER_ABSENT


def test_a_program_that_dies_may_use_anything(survey):
    assert all(map(survey("import os\nos.abort()").may, Use))


def test_what_was_seen_is_kept_if_the_survey_is_cut_short(survey):
    found = survey("import sys, time\ntime.time()\nsys.setprofile(None)")
    assert found.saw(Use.CLOCK) and not found.is_complete


def test_it_works_beside_coverage(survey):
    source = "import threading, time\nthreading.Thread(target=lambda: time.time()).start()"
    found = survey(source, [sys.executable, "-m", "coverage", "run", "test_job.py"])
    assert found.saw(Use.CLOCK) and found.of_kind("line")
