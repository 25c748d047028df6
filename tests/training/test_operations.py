"""The first operation that differs. A file stands in for the luck of the threads."""

import itertools
from types import SimpleNamespace

import pytest

from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.strategies.operations import with_first_operation
from recrash.model.explanation import Cause

PINNED = Treatment().plus({"op_determinism": "on"})


@pytest.fixture
def cause_of(attempt, tmp_path):
    """cause_of(script) looks in forks. The script's LUCK is 1 and 2 in turn, or 1 if pinned."""
    luck, turns, results = tmp_path / "luck", itertools.cycle("12"), {}

    def cause_of(script):
        script = script.replace("LUCK", f"int(open({str(luck)!r}).read())")

        def trial(treatment):
            luck.write_text("1" if treatment.pairs else next(turns))
            made = attempt(script, warm=True, surroundings={"hooks": dict(treatment.watch)})
            result = made.output.partition("final")[2]
            assert result and not made.crash, made.output
            return Trial(treatment, made, result=results.setdefault(result, len(results)))

        experiment = SimpleNamespace(say=print, run=lambda each, fresh: [*map(trial, each)])
        survey = SimpleNamespace(may=lambda _: True)
        case = SimpleNamespace(experiment=experiment, survey=survey, add_finding=print)
        cause = Cause("op_determinism", None, None, {}, False, "differs", "", "")
        return with_first_operation(case, Finding(cause, frozenset(), Treatment(), PINNED)).cause

    return cause_of


def lines(cause):
    return [(place.line, place.role) for place in cause.places]


@pytest.mark.pytorch
def test_pytorchs_first_operation_is_not_one_whose_inputs_differ(cause_of):
    script = """
        import os, torch
        torch.set_num_threads(LUCK)
        torch.manual_seed(0)
        torch.empty(99).fill_(os.getpid()).sqrt()
        weight = torch.ones(1, requires_grad=True)
        scaled = weight * torch.randn(1_000_000)
        scaled.backward(torch.randn(1_000_000))
        print("final", weight.grad.item())
    """
    cause = cause_of(script)
    assert lines(cause) == [(6, "change"), (7, "backward")]
    assert "`sum`, in MulBackward0, was the first operation" in cause.evidence


@pytest.mark.tensorflow
def test_tensorflows_is_followed_into_a_function_and_to_its_pipelines_stage(cause_of):
    script = """
        import tensorflow as tf
        tf.timestamp()  # it differs under the pin too
        total, rows = tf.Variable(0), tf.data.Dataset.range(4)
        def read(n): return tf.numpy_function(lambda: LUCK, [], tf.int64)
        rows = rows.map(read, num_parallel_calls=2, deterministic=False)
        rows = iter(rows.map(lambda n: tf.cast(n, tf.int32), num_parallel_calls=2))
        @tf.function(autograph=False)
        def step():
            total.assign_add(next(rows))
        step()
        print("final", int(total))
        list(rows)  # TensorFlow can hang at exit while a Python function is still prefetched
    """
    cause = cause_of(script)
    assert lines(cause) == [(5, "change"), (9, "differs"), (10, "caller")]
