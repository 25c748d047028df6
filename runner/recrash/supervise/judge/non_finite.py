"""Judges an attempt whose result or output has NaN or infinity."""

import math
from dataclasses import replace

from recrash.model.attempt import PRINTED_NON_FINITE, Attempt, Outcome
from recrash.model.crash import Crash, Kind
from recrash.model.job import Surroundings
from recrash.parse.non_finite import printed_non_finite


def with_non_finite(attempt: Attempt, asked: Surroundings) -> Attempt:
    """Fail a passing attempt if its result is NaN.

    A NaN or infinity that is only printed adds a note, and fails the attempt under `nan_check`.
    """
    printed = None if attempt.tests else printed_non_finite(attempt.output)
    if printed:
        attempt = replace(attempt, notes=(*attempt.notes, PRINTED_NON_FINITE + printed))
    if attempt.outcome is not Outcome.PASSED:
        return attempt
    if attempt.result and _is_nan(attempt.result.numbers or b""):
        crash = Crash(Kind.OUTPUT, message="its result is NaN", exit_code=0)
    elif printed and "nan_check" in asked.hooks:
        crash = Crash(Kind.OUTPUT, message="it printed NaN or infinity", exit_code=0)
    else:
        return attempt
    return replace(attempt, outcome=Outcome.FAILED, crash=crash, result=None, captured_by="output")


def _is_nan(numbers: bytes) -> bool:
    """Tell whether at least half of these doubles are NaN. A few may mark missing values."""
    values = memoryview(numbers).cast("d")
    return math.isnan(sum(values)) and 2 * sum(map(math.isnan, values)) >= len(values)
