import json
import math

import pytest

from recrash.model.attempt import Attempt, Outcome, Place, Sighting
from recrash.model.codec import from_plain, to_json
from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.model.outputs import ResultCount
from recrash.model.repro import Edit, Repro, Step

NOT_UTF8 = "caf\udce9"
SETTINGS = [True, 1, 1.0, "1", "true", "null", 2**70, ("a.py:3", "7"), ()]
CRASH = Crash(
    Kind.SIGNAL,
    message=NOT_UTF8,
    native_stack=(NativeFrame(None, "a.so", 2**64 - 1),),
    members=(Crash(Kind.EXCEPTION, python_stack=(PythonFrame("f", NOT_UTF8, 1),)),),
)


@pytest.mark.parametrize(
    "record",
    [
        Repro(
            NOT_UTF8,
            (Step(code="pass", edits=(Edit("a", replace=("b", "c"), after=(0.5, 1.0)),)),),
            cell=(("axis", "value"),),
            env={NOT_UTF8: NOT_UTF8},
            python="null",
            factors={str(number): setting for number, setting in enumerate(SETTINGS)},
        ),
        Attempt(Outcome.FAILED, crash=CRASH, sightings=(Sighting("a", Place("b", 1, None), "c"),)),
        ResultCount("nan", 1, math.nan),
        ResultCount("inf", 1, math.inf),
    ],
    ids=lambda record: type(record).__name__,
)
def test_a_record_comes_back_with_the_same_values_and_types(record):
    assert repr(from_plain(type(record), json.loads(to_json(record)))) == repr(record)


def test_a_record_may_gain_and_lose_fields():
    assert from_plain(Crash, {"kind": "exit", "retired": [1]}) == Crash(Kind.EXIT)


@pytest.mark.parametrize("plain", [{}, {"kind": "other"}, {"kind": "exit", "notes": 3}, None])
def test_what_is_no_such_record_is_a_value_error(plain):
    with pytest.raises(ValueError):
        from_plain(Crash, plain)
