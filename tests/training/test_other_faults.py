import os

import pytest

from recrash.model.attempt import Outcome
from recrash.model.stored import Change, Comparison, Count
from recrash.triage.durations import slow_attempts, with_slowdown

RESUMES = """
    import json, os
    step = json.load(open("state.json"))["step"] if os.path.exists("state.json") else 0
    with open("{}", "w") as file:  # this
        json.dump(dict(step=step + 1), file)
    os.replace(file.name, "state.json")
"""


def test_a_job_is_asked_whether_it_survives_a_kill_in_its_write(recrash, write):
    flags = ("--factor", "checkpoint", "--budget", "10m")
    found = recrash.json(
        "explain", "--no-patch", write("job.py", RESUMES.format("state.json")), *flags
    )
    (cause,) = found["causes"]
    assert (cause["factor"], cause["places"][0]["line"]) == ("preemption", 3)
    assert found["recipe"]["factors"] == {"preemption": 1}

    write("job.py", RESUMES.format("state.tmp"))
    write("safe.yaml", "script: job.py\nfactors: {preemption: 1}")
    recrash.json("run", "safe.yaml", "-n", 1, code=0)


def test_a_write_that_sigterm_cut_short_is_named(recrash, crash_of, write):
    script = """
        import os, signal
        if not os.fork():
            with open("last.pt", "wb") as file, open("log.txt", "a"):
                os.kill(os.getpid(), signal.SIGTERM)
        os.wait()
        raise EOFError
    """
    crash_of(write("job.py", script))
    assert "stopped at job.py:4, with last.pt open for writing" in recrash("show").stdout


@pytest.mark.pytorch
@pytest.mark.skipif(os.cpu_count() == 1, reason="OpenMP starts no threads")
def test_a_fork_that_waits_for_openmps_threads_gets_the_line_of_the_fork(recrash, write):
    script = """
        import multiprocessing, torch
        torch.set_num_threads(2)
        def work(): torch.ones(1_000_000).exp().sum()
        work()
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()  # this
        worker.join()
    """
    flags = ("--factor", "fork", "-j", 1, "--budget", "10m")
    (cause,) = recrash.json("explain", "--no-patch", write("job.py", script), *flags, code=0)[
        "causes"
    ]
    assert cause["places"][0]["source"].endswith("# this")


@pytest.mark.pytorch
def test_the_hook_weighs_the_variable_that_keeps_a_graph(attempt):
    script = """
        import torch
        weights, total, numbers = torch.ones(10_000, requires_grad=True), 0, []
        for step in range(40):
            loss = weights.exp().sum()
            numbers.append(loss.item())
            total += loss
    """
    made = attempt(script, surroundings={"hooks": {"keepers": True}})
    assert {(each.place.source, each.value) for each in made.sightings} == {
        ("total += loss", "total")
    }
    assert made.sightings[-1].amount > 32 * 40_000


class Durations:
    def __init__(self, *seconds):
        self.id, self.warm, self.comparison = 1, False, None
        self.durations = lambda _: list(seconds)
        self.total = lambda _: len(seconds)
        self.counts = [Count(Outcome.PASSED, None, "", len(seconds), 0, 0, sum(seconds))]


def test_slow_attempts_and_slowdowns_must_be_clear():
    def slow(*seconds):
        return slow_attempts(*[Durations(*seconds)] * 2)

    def change(before, now):
        return with_slowdown(Comparison(), now, [before], now).change

    assert slow(1, 1, 9, 1, 1, 11).count == 2
    assert not slow(30, 1, 1, 1, 1, 1) and not slow(0.1, 0.1, 1, 0.1, 0.1, 0.1)
    assert change(Durations(4, 4), Durations(15, 16, 15)) is Change.SLOWER
    assert not change(Durations(4, 4), Durations(4, 40, 5))
