import textwrap

import pytest

from recrash.store import Database, Reader
from recrash.triage.results import run_result

HOSTILE = (
    "</script><script>window.injected = 1</script><img src=x onerror='window.injected = 1'>"
    " | ``` ]]> @someone [link](javascript:x) \x1b[31m \x00 \ufffe é [[ATTACHMENT|notes.txt]]"
)

FILES = {
    "a-passes.yaml": "code: pass",
    # Each attempt takes the next number, so that exactly half of them fail.
    "half.py": """
        import itertools, os
        for number in itertools.count():
            try:
                os.mkdir(os.path.join(os.environ["COUNTER"], f"{os.environ['WHO']}-{number}"))
                break
            except FileExistsError:
                pass
        def weights():
            return 1 / (number % 2)
        weights()
    """,
    "b-known-flake.yaml": "{script: half.py, env: {WHO: b}, expect: {verdict: flaky}}",
    "c-new-flake.yaml": "{script: half.py, env: {WHO: c}}",
    "d-segfault.yaml": """
        code: |
          import ctypes
          def read_header():
              ctypes.string_at(0)
          read_header()
        expect: {verdict: failing}
    """,
    "hostile.py": f"print('needle', {HOSTILE!r})\nraise ValueError({HOSTILE!r})",
    "e-hostile.yaml": """
        script: hostile.py
        description: "<img src=x onerror='window.injected = 1'>"
        source: "javascript:window.injected = 1"
    """,
    "f-skipped.yaml": "{code: pass, requires: [no-such-program-anywhere]}",
    "g-error.yaml": "{code: pass, setup: ['false']}",
    "h-matrix.yaml": """
        code: import os; assert os.environ["MODE"] == "lazy"
        matrix: {env: {SIZE: [1, 2], MODE: ["<b>eager|", lazy]}}
    """,
    "i-did-not-fail.yaml": "{code: pass, expect: {verdict: failing}}",
}


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def stored(tmp_path_factory, command_in):
    """recrash, in a folder where every kind of repro has run twice."""
    folder = tmp_path_factory.mktemp("reports")
    for name, text in FILES.items():
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    recrash = command_in(folder)
    counter = tmp_path_factory.mktemp("counter")
    for _ in range(2):
        done = recrash(
            "run", ".", "-n", 2, "-j", 1, "--share", counter, env={"COUNTER": str(counter)}
        )
        assert done.returncode == 3, done.stdout + done.stderr
    return recrash


@pytest.fixture(scope="session")
def latest(stored):
    with Database(stored.folder / "results/recrash") as database:
        return run_result(Reader(database))
