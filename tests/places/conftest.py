import pytest

from supervising import attempt  # noqa: F401


@pytest.fixture
def explained(recrash, write):
    """The cause with this factor. The budget is ample: it stops when it has the answer."""

    def explain(source, factor, *flags):
        write("bug.py", source)
        found = recrash.json("explain", "bug.py", "-n", 6, "--budget", "3m", *flags, code=0)
        causes = [cause for cause in found["causes"] if cause["factor"] == factor]
        assert causes, found
        return {**causes[0], "notes": found["notes"]}

    return explain
