"""`run --warm` skips most teardowns of libraries, but only while nothing fails there."""

import pytest

from supervising import linux_only

pytestmark = linux_only

# Aborts as it is torn down, from the given teardown on.
LIBRARY = """
    import os
    class Pool:
        def __del__(self, open=os.open, write=os.write, size=os.fstat, abort=os.abort):
            write(count := open({count!r}, 1025), b".")
            if size(count).st_size >= {first}: abort()
    pool = Pool()
"""


@pytest.fixture
def run(recrash, write):
    count = write("count", "")
    write("job.py", "import library")

    def run(first, *flags):
        count.write_text("")
        library = write("site/library.py", LIBRARY.format(count=str(count), first=first))
        recrash.env["PYTHONPATH"] = str(library.parent)
        found = recrash.json("run", "job.py", "--warm", "-j", 1, "--share", count, *flags)
        return found["repros"][0], len(count.read_text())

    return run


def test_most_forks_skip_it_and_the_result_says_how_many_did_not(run):
    result, teardowns = run(1000, "-n", 64)
    assert (result["verdict"], result["attempts"], teardowns) == ("passed", 64, 34)
    assert any("was looked for in 34 of the forks" in note for note in result["notes"])


def test_a_late_failure_at_exit_is_counted_among_whole_attempts_and_is_remembered(run):
    result, _ = run(33, "-n", 50)
    assert (result["attempts"], result["failures"]) == (50, 18)
    assert any("15 earlier forks" in note for note in result["notes"])
    assert run(1000, "-n", 40)[1] == 40


def test_none_skips_it_while_a_failure_is_awaited(run):
    assert run(1000, "-n", 40, "--until-fail")[1] == 40


def test_a_fresh_run_says_what_forks_would_save(recrash, write):
    write("job.py", "import library")
    library = write("venv/lib/python/library.py", "import time; time.sleep(0.8)")
    recrash.env["PYTHONPATH"] = str(library.parent)
    found = recrash.json("run", "job.py", "-n", 4, "-j", 1, code=0)
    assert "went on imports, so --warm would have saved" in found["repros"][0]["notes"][0]
