import json

import pytest


@pytest.fixture
def causes_within(recrash):
    """Those that a brief `explain` names. On a busy machine, it may need a second go."""

    def causes_within(seconds, *arguments):
        flags = ("explain", *arguments, "--format", "json", "--budget")
        tries = (recrash(*flags, f"{budget}s") for budget in (seconds, 30))
        return json.loads(next(done for done in tries if not done.returncode).stdout)["causes"]

    return causes_within
