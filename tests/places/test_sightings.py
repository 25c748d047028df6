"""What the hooks see of a program's threads, in one attempt each."""

from recrash.jobs.explain.strategies.pauses import Lines
from recrash.model.repro import Step

SHARING = """
    import io, os, threading, time
    class Lazy:
        looked = False
        @property
        def __dict__(self):
            Lazy.looked = True
    class Reader:
        tell, lazy = (file := io.BytesIO(b"text")).tell, Lazy()
    def work():
        Reader.last = 1
        Reader.file.read(1)  # suspect
        Reader.tell()  # suspect
        Reader.lazy.looked, os.getenv("HOME")
    for _ in range(2):
        (thread := threading.Thread(target=work)).start()
        thread.join()
        time.sleep(0.25)
    assert not Lazy.looked
"""
VISITS = """
    import threading
    def work():
        for number in range(4):
            pass
    threading.Thread(target=work).start()
"""


def hooked(attempt, path, **hooks):
    made = attempt(Step(script=path.name), cwd=str(path.parent), surroundings={"hooks": hooks})
    assert made.outcome == "passed", made.output
    return made.sightings


def test_suspects_use_what_is_written_and_read_and_far_apart_ones_are_known(attempt, write):
    seen = hooked(attempt, write("job.py", SHARING), survey=False)
    suspects = {each.site: each.place.source for each in seen if each.kind == "suspect"}
    own = {site for site in suspects if site.startswith("job.py")}
    assert sorted(suspects[site].endswith("# suspect") for site in own) == [True, True]
    assert own <= set(Lines(seen).far_apart)


def test_a_frozen_modules_lines_are_listed_with_their_source(attempt, write):
    seen = hooked(attempt, write("job.py", SHARING), survey=False)
    assert "return environ.get(key, default)" in [each.place.source for each in seen]


def test_a_pause_can_begin_at_a_later_visit(attempt, write):
    path = write("job.py", VISITS)
    for entries, pauses in ((("job.py:4",), 4), (("job.py:4", "from visit 4"), 1)):
        seen = hooked(attempt, path, pause=entries, witness=True)
        assert sum(each.kind == "paused" and not each.depth for each in seen) == pauses


def test_the_survey_itself_sees_compiled_code(attempt, write):
    """The plain attempts beside it may all abort before they can say what they had loaded."""
    path, hooks = write("job.py", "import ctypes"), {"hooks": {"uses": ()}}
    made = attempt(Step(script=path.name), cwd=str(path.parent), surroundings=hooks)
    assert "native" in [each.value for each in made.sightings if each.kind == "use"]
