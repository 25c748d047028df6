"""What debuggers and embedding programs print, as it is pasted into a report."""

import pytest

from recrash.model.crash import Kind
from recrash.parse.issue.failure import read_report
from recrash.signature import Signer
from recrash.signature.reported import reproduces

READING = """
#0  0x00007f10aa01 in read () from /lib64/libc.so.6
#1  0x00007f10aa02 in scale_listen () from /opt/libscale.so
"""
IN_WEIGH = '  File "gate.py", line 4, in weigh\n    return load / axles\n'
IN_MODULE = '  File "gate.py", line 9, in <module>\n    weigh(3, 0)\n'


def first(report):
    return read_report(report).crashes[0]


def title(report):
    return Signer().sign(first(report)).signature.title


@pytest.mark.parametrize(
    ("heading", "kind"),
    [
        ("# The gate is stuck", Kind.TIMEOUT),
        ("# The gate dies", Kind.SIGNAL),
        ("# The gate hangs and then segfaults", Kind.SIGNAL),
    ],
)
def test_the_title_says_whether_a_bare_backtrace_is_of_a_hang(heading, kind):
    assert first(heading + READING).kind is kind


@pytest.mark.parametrize(
    "inner",
    [
        "0x00007f10aa01 in __GI___waitpid (pid=7) at ./posix/waitpid.c:38",
        "do_futex_wait (sem=0x10) at sem_waitcommon.c:111",
        "0x00007f10aa01 in __new_sem_wait_slow (sem=0x10) at sem_waitcommon.c:181",
    ],
)
@pytest.mark.parametrize("mark", ["", "[PAC] "])
def test_the_caller_of_the_c_library_is_blamed(inner, mark):
    stack = f"#0  {inner}\n#1  0x00007f10aa02 {mark}in scale_listen (port=2) at scale.c:8\n"
    assert title(f"Segmentation fault\n{stack}") == "SIGSEGV in scale_listen"


@pytest.mark.parametrize("frames", [IN_WEIGH + IN_MODULE, IN_MODULE + IN_WEIGH])
@pytest.mark.parametrize("end", ["", "ZeroDivisionError: division by zero\n"])
def test_vs_codes_frames_are_read_in_either_order(frames, end):
    crash = first(f"Exception has occurred: ZeroDivisionError\ndivision by zero\n{frames}{end}")
    assert (crash.type, crash.message) == ("ZeroDivisionError", "division by zero")
    assert [frame.function for frame in crash.python_stack] == ["weigh", "<module>"]


def test_labelled_fields_name_a_traceback_that_is_cut_off():
    fields = "Error Type: <class 'OSError'>\nError Contents: the scale is off\n"
    crash = first(f"{fields}Traceback (most recent call last):\n{IN_MODULE}{IN_WEIGH}")
    assert (crash.type, crash.message) == ("OSError", "the scale is off")
    assert crash.python_stack[0].function == "weigh"


def test_a_signal_in_the_title_picks_the_failure_that_ended_in_it():
    aborted = "terminate called after throwing an instance of 'int'\nAborted (core dumped)\n"
    raised = f"Traceback (most recent call last):\n{IN_MODULE}OSError: off\n"
    assert first(f"# SIGABRT at the gate\n{aborted}\nLater:\n{raised}").type == "int"


@pytest.mark.parametrize(
    "words", ["while waiting for execute reply", "before replying to kernel_info"]
)
def test_jupyters_words_for_a_dead_kernel(words):
    assert first(f"# Export stops\n\nThe log ends in Kernel died {words}").kind is Kind.EXIT


@pytest.mark.parametrize(("called", "is_same"), [("tare", True), ("zero", False)])
def test_a_cut_traceback_is_matched_from_where_it_enters_a_package(called, is_same):
    head = f"Traceback (most recent call last):\n{IN_MODULE}"
    inside = '  File "/v/site-packages/scale/pan.py", line 2, in {}\n'
    report = first(head + IN_WEIGH + inside.format("tare"))
    crash = first(head + inside.format(called) + "OSError: off\n")
    assert reproduces(report, crash, Signer()) is is_same
