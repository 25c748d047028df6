import pytest

from supervising import attempt  # noqa: F401


@pytest.fixture
def explained(recrash, write):
    """The first cause, which must have this factor. It stops long before its budget ends."""

    def explain(source, factor, *flags):
        write("bug.py", source)
        found = recrash.json("explain", "bug.py", "--budget", "3m", "--no-patch", *flags, code=0)
        assert [cause["factor"] for cause in found["causes"][:1]] == [factor], found
        return {**found["causes"][0], "notes": found["notes"]}

    return explain
