"""Failures as strangers report them: mentioned, translated, wrapped or oddly copied."""

import json

import pytest

from recrash.model.bug import Bug
from recrash.parse import bare_name
from recrash.parse.issue.contents import read_issue
from recrash.parse.issue.failure import read_report
from recrash.signature import Signer, is_same_bug

FRAMES = (
    'File "/srv/yard/main.py", line 9, in <module>',
    'File "/srv/yard/gate.py", line 4, in weigh',
)
STRUCTLOG = {
    "event": "weighing failed",
    "exception": [
        {
            "exc_type": "KeyError",
            "exc_value": "'tare'",
            "frames": [{"filename": "/srv/yard/gate.py", "lineno": 4, "name": "weigh"}],
        }
    ],
}
HEADER = "Traceback (most recent call last):"
RIGHT = {
    "only the last line": ("It ends so:\nKeyError: 'tare'", "exception", "KeyError", None),
    "a notebook's OpenCV": (
        "error: OpenCV(4.8.0) a.cpp:3: error: (-5)",
        "exception",
        "error",
        None,
    ),
    "the error first": ("KeyError: 'tare'\n" + "\n".join(FRAMES), "exception", "KeyError", "weigh"),
    "cut short": (
        "Traceback (most recent call last):\n  " + "\n  ".join(FRAMES),
        *("exception", None, "weigh"),
    ),
    "line numbers": (
        f"{HEADER}\n71   {FRAMES[0]}\n72   {FRAMES[1]}\n73 OSError: no scale",
        *("exception", "OSError", "weigh"),
    ),
    "a bar": (
        f"Look:\n|  {HEADER}\n|  {FRAMES[0]}\n|  {FRAMES[1]}\n|  OSError: no",
        *("exception", "OSError", "weigh"),
    ),
    "an error page": (
        "Exception Type: | KeyError\nException Value: | no tare given\n"
        "Exception Location: | /srv/yard/gate.py, line 4, in weigh",
        *("exception", "KeyError", "weigh"),
    ),
    "a task's repr": (
        "future: <Task finished name='Task-2' coro=<weigh() done, defined at gate.py:3>"
        " exception=KeyError('tare')>",
        *("exception", "KeyError", "weigh"),
    ),
    "structlog": (json.dumps(STRUCTLOG), "exception", "KeyError", "weigh"),
    "a sentence": ("After an hour the weighing segfaults.", "signal", "SIGSEGV", None),
    "German": ("Speicherzugriffsfehler (Speicherabzug geschrieben)", "signal", "SIGSEGV", None),
    "Airflow": ("{job.py:1} INFO - Task exited with return code -6", "signal", "SIGABRT", None),
    "the kernel": (
        "[ 12.5] python[71]: segfault at 8 ip 7f00 sp 7ffc error 4 in libscale.so[7f00+2000]",
        *("signal", "SIGSEGV", "libscale"),
    ),
    "systemd, with the signal in the title": (
        "Illegal instruction at start\n\n#0  0x00007f5a1c77e110 tare (libscale.so + 0x110)",
        *("signal", "SIGILL", "tare"),
    ),
    "gdb's stop line alone": (
        "Segmentation fault\n0x00007fff3a495bf0 in PyScale::tare(int) () from /opt/libscale.so",
        *("signal", "SIGSEGV", "PyScale::tare"),
    ),
    "the title picks": (
        "Bus error at start\n\nBus error (core dumped)\n$ python2 go.py\n\n\n\n"
        f"{HEADER}\n  {FRAMES[0]}\nImportError: no yard",
        *("signal", "SIGBUS", None),
    ),
    "dmlc's frames": (
        "terminate called after throwing an instance of 'dmlc::Error'\n  what():  no scale\n"
        "[bt] (0) /opt/libscale.so(scale::Tare(int, char const*)+0x7f) [0x7f2c41ad4ef7]",
        *("cpp-exception", "dmlc::Error", "scale::Tare"),
    ),
    "GLib": ("Gtk:ERROR:../a.c:4:lay_out: assertion failed: (w > 0)", "check", None, "lay_out"),
    "a drive letter": (r"C:\src\dial.c:63: DIAL_ASSERT(n > 0) failed", "check", None, None),
    "xdist": ("[gw1] node down: Not properly terminated", "exit", None, None),
    "ThreadSanitizer": (
        "WARNING: ThreadSanitizer: data race (pid=7)\n  Write of size 4 at 0x7b08 by thread T1:\n"
        "    #0 tare /src/scale.c:7:5 (libscale.so+0x2a1c)",
        *("memory", None, "tare"),
    ),
    "valgrind": (
        "==7== Invalid write of size 4\n==7==    at 0x4C2A1B: tare (scale.c:7)",
        *("memory", None, "tare"),
    ),
}


def sign(text):
    return Signer().sign(read_report(text).crashes[0])


@pytest.mark.parametrize("form", RIGHT)
def test_each_form_is_read(form):
    text, *expected = RIGHT[form]
    crash = sign(text).crash
    assert [crash.kind, crash.type, crash.culprit] == expected


@pytest.mark.parametrize(
    "text",
    ["It no longer segfaults.", "How do I catch a segmentation fault?", "Abgebrochen", "12 passed"],
)
def test_talk_of_failures_is_no_failure(text):
    assert read_report(text).crashes == ()


def test_a_sign_that_cannot_be_read_is_quoted():
    assert read_report("fine\nFATAL the scale went away\n").sign == "FATAL the scale went away"


def test_a_bare_signal_is_weak_and_a_frame_makes_it_strong():
    assert sign("Segmentation fault").is_weak
    assert not sign(RIGHT["the kernel"][0]).is_weak


def test_a_workers_signal_tells_its_wrappers_apart():
    lost = "billiard.exceptions.WorkerLostError: Worker exited prematurely: signal {} Job: 3."
    ends = ("9 (SIGKILL)", "11 (SIGSEGV)")
    assert len({sign(lost.format(end)).signature.id for end in ends}) == 2


def test_stock_panics_differ_by_their_place_and_survive_a_moved_line():
    def id_at(place):
        text = f"thread 'main' panicked at src/dial.rs:{place}:\n"
        return sign(text + "called `Option::unwrap()` on a `None` value").signature.id

    assert id_at("40:17") == id_at("46:17") != id_at("90:33")


@pytest.mark.parametrize(
    ("printed", "bare"),
    [
        ("Log& Log::operator<<<int, 0>(int const&)", "Log::operator<<"),
        ("Log& Log::operator<< <int>(int)", "Log::operator<<"),
        ("bool dial::operator<<long>(long)", "dial::operator<"),
        ("Log::operator<<(int)", "Log::operator<<"),
        ("Dial::operator<=>(Dial const&)", "Dial::operator<=>"),
    ],
)
def test_an_operator_has_one_name_whoever_demangled_it(printed, bare):
    assert bare_name(printed) == bare


CODE = "\n```python\nimport dial\ndial.turn(3)\n```\n"


@pytest.mark.parametrize(
    "prose",
    [
        "dial 2.1.0",
        "It works on dial 2.0.4, but dial 2.1.0 fails.",
        "Seen first with dial 2.0.9.\n\ndial     : 2.1.0",
        'dial: from pypi, version "==2.1.0"',
        "Fine in 2.0.4, broken in 2.1.0, with Python 3.11.2.",
        "### Dial version\n\n2.1.0",
        "### Runtime information\n\n2.1.0\n3.11.4 (main, Jun  7 2023)",
        '$ python -c "import dial; print(dial.__version__)"\n2.1.0',
        ">>> dial.__version__\n'2.1.0'",
    ],
)
def test_the_failing_version_is_found(prose):
    assert read_issue(prose + CODE).packages["dial"].failing[0] == "2.1.0"


def test_a_module_with_no_version_may_be_the_reporters_own():
    issue = read_issue("With Python 3.11.2:" + CODE)
    assert (issue.packages, issue.scripts[0].imports) == ({}, ("dial",))


@pytest.mark.parametrize(
    "report",
    [
        "$ python3 -c 'import json; json.loads(\"\")'",
        "```\n>>> json.loads('')\nTraceback (most recent call last):\n```",
        "```\nIn [1]: import json\n\nIn [2]: json.loads('')\n```",
        "```\nAll it takes:\nimport json\njson.loads('')\n```\nI expected\n```\narray([1])\n```",
        "Try\nimport json\njson.loads('')\nand you will see it.",
        "```\nimport json\ndef test_it():\n    json.loads('')\n```",
        "```\nimport json, unittest\nclass T(unittest.TestCase):\n"
        "    def test_it(self):\n        json.loads('')\n```",
    ],
)
def test_the_code_that_is_found_reaches_the_failure(report):
    with pytest.raises(json.JSONDecodeError):
        exec(read_issue(report).scripts[0].source, {"__name__": "__main__"})


@pytest.mark.parametrize(
    ("ending", "is_same"), [("", True), ("\nKeyError: 'gross'", False), ("\nOSError", False)]
)
def test_a_traceback_that_was_cut_off_is_reproduced_by_one_that_goes_deeper(ending, is_same):
    start = "\n  ".join((HEADER, *FRAMES))
    report = read_report(start + ending).crashes[0]
    whole = sign(f"{start}\n  File \"scale.py\", line 2, in tare\nKeyError: 'tare'")
    assert is_same_bug(Bug(report=report), whole.crash, whole.signature.id, Signer()) is is_same
