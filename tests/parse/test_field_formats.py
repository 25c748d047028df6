"""Reports from Windows, py-spy, notebooks and native libraries, and two deaths at once."""

import pytest

from recrash.parse.issue.failure import read_report
from recrash.signature import Signer

EVENT = r"""Faulting application name: python.exe, version: 3.10.150.1013, time stamp: 0x615c6bc1
Faulting module name: _core.cp310-win_amd64.pyd, version: 0.0.0.0, time stamp: 0x61a0b2c3
Exception code: {}
Fault offset: 0x0000000000002b1c
Faulting process id: 0x1f04
Faulting module path: C:\py\lib\site-packages\scale\_core.cp310-win_amd64.pyd"""
IN_SCALE = "scale/_core.cp310-win_amd64.pyd+0x2b1c"
APPCRASH = """Problem signature:
  Problem Event Name:\tAPPCRASH
  Application Name:\tpython.exe
  Application Timestamp:\t5c9d2a10
  Fault Module Name:\tscale.dll
  Fault Module Timestamp:\t5b001122
  Exception Code:\tc0000005
  Exception Offset:\t000012ab"""
SPY = """Process 71: python gate.py
Python v3.12.1 (/usr/bin/python3.12)

Thread 0x7F01 (idle): "Thread-1"
    poll (yard/radio.py:8)
    run (threading.py:1010)
Thread 71 (active+gil): "MainThread"
{}    acquire (concurrent/futures/_base.py:150)
        Arguments:
            self: <Waiter at 0x7f> (a.py:3)
    weigh (yard/gate.py:4)
    <module> (gate.py:9)"""
HANDLED = """Segmentation fault: 11

Stack trace:
  [bt] (0) /opt/libnet.so(net::Farewell(int)+0x20) [0x7f10aa01]
  [bt] (1) /lib/x86_64-linux-gnu/libc.so.6(+0x42520) [0x7f10aa02]
  [bt] (2) /opt/libnet.so(net::Tare::operator+(int)+0x7f) [0x7f10aa03]"""
DUMP = 'Current thread 0x00007f01 (most recent call first):\n  File "gate.py", line 4 in weigh\n'
INTERRUPTED = (
    'Traceback (most recent call last):\n  File "a.py", line 4, in weigh\nKeyboardInterrupt'
)
SEGV = ("signal", "SIGSEGV")
RIGHT = {
    "Event Viewer": (EVENT.format("0xc0000005"), *SEGV, IN_SCALE),
    "on one line": (" ".join(EVENT.format("0xc0000005").split()), *SEGV, IN_SCALE),
    "a damaged heap": (EVENT.format("0xc0000374"), "memory", None, IN_SCALE),
    "in German": (
        "Name der fehlerhaften Anwendung: python.exe, Version: 3.9.150.1013\n"
        "Name des fehlerhaften Moduls: ucrtbase.dll, Version: 10.0\n"
        "Ausnahmecode: 0xc0000409\nFehleroffset: 0x000000000007286e",
        *("signal", "SIGABRT", None),
    ),
    "APPCRASH": (APPCRASH, *SEGV, "scale.dll+0x12ab"),
    "py-spy": (SPY.format(""), "timeout", None, "weigh"),
    "py-spy --native": (
        SPY.format("    0x7f3b (libc.so.6)\n    scale::Settle (libscale.so)\n"),
        *("timeout", None, "scale::Settle"),
    ),
    "py-spy at shutdown": (
        SPY.partition("{}")[0] + "    _shutdown (threading.py:1590)",
        *("timeout", None, "poll"),
    ),
    "a kernel's status": (
        "kernel process died ExitCode: 3221226505, Reason:",
        "signal",
        "SIGABRT",
        None,
    ),
    "a kernel's signal": ("Kernel died with exit code 139.", *SEGV, None),
    "a kernel's exit": ("kernel process died ExitCode: 3, Reason:", "exit", None, None),
    "a kernel alone": ("The kernel appears to have died.", "exit", None, None),
    "a signed status": ("The job exited with code -1073741819", *SEGV, None),
    "gRPC": ("E0102 03:04:05.6  77 pool.cc:21]   ASSERTION FAILED: n == 0", "check", None, None),
    "ZeroMQ": ("Assertion failed: ok (src/mailbox.cpp:99)", "check", None, None),
    "dmlc on a Mac": (
        "[10:00:00] src/a.h:14: Check failed: n > 0\n\nStack trace returned 2 entries:\n"
        "[bt] (0) 0   libnet.dylib   0x0000000115606683 dmlc::StackTrace() + 67\n"
        "[bt] (1) 1   libnet.dylib   0x0000000115a85ce0 net::Tare(int) + 16",
        *("check", None, "net::Tare"),
    ),
    "a handler of any name": (HANDLED, *SEGV, "net::Tare::operator+"),
    "a thread's start is no trampoline": (HANDLED.rpartition("\n")[0], *SEGV, "net::Farewell"),
    "a handler by its arguments": (
        "*** SIGSEGV received by PID 7; stack trace: ***\n"
        "    @     0x7f10aa01 farewell(int, siginfo_t*, void*)\n    @     0x7f10aa02 tare()",
        *(*SEGV, "tare"),
    ),
    "a second death in a frame": (
        "double free or corruption (out)\nFatal Python error: Aborted\n\n"
        + DUMP.replace("gate", "gaFatal Python error: Bus error\n\nte"),
        *("memory", "SIGABRT", "weigh"),
    ),
    "a second death in the first line": (
        f"Fatal Python error: Fatal Python error: Segmentation faultAborted\n\n{DUMP}",
        *(*SEGV, "weigh"),
    ),
    "a second death before any frame": (
        f"Fatal Python error: Segmentation fault\n\nFatal Python error: Aborted\n\n{DUMP}",
        *(*SEGV, "weigh"),
    ),
    "a second terminate": (
        "terminate called after throwing an instance of 'terminate called recursively\n"
        "std::bad_alloc'\n  what():  std::bad_alloc",
        *("cpp-exception", "std::bad_alloc", None),
    ),
    "a library's exception": ("scale.Drift: 3 g", "exception", "scale.Drift", None),
    "in a sentence": (
        "Hello.\nIt throws `scale.exc.Drift` at once.",
        *("exception", "scale.exc.Drift", None),
    ),
    "a cut traceback under its class": (
        '# KeyError at noon\nraceback (most recent call last):\n  File "a.py", line 4, in weigh',
        *("exception", "KeyError", "weigh"),
    ),
    "a frame with no path": (
        "line 4, in weigh\n  x[0]\nKeyError: 0",
        "exception",
        "KeyError",
        "weigh",
    ),
    "an abort that is called a segfault": (
        "Segfault at start\n#0  0x00007f796ab48eca in __GI_abort () at abort.c:89\n"
        "#1  0x0000000000680f96 in tare ()",
        *("signal", "SIGABRT", "tare"),
    ),
    "a stack under a hang": (
        '# It hangs\nFile "a.py", line 9, in main\n  weigh()\nFile "a.py", line 4, in weigh',
        *("timeout", None, "weigh"),
    ),
    "a class in the title": ("# KeyError when weighing\nAny idea?", "exception", "KeyError", None),
    "a title under a page's head": ("yard / scale\n# Kernel dies on load", "exit", None, None),
    "a comment is no title": (
        "KeyError at noon\n```\n# weigh\n```",
        *("exception", "KeyError", None),
    ),
    "a version before the error": ("# 2.1.0: KeyError: 'tare'", "exception", "KeyError", None),
    "Ctrl-C in a hang": (f"# Weighing hangs\n{INTERRUPTED}", "timeout", None, "weigh"),
    "Ctrl-C alone": (f"# Weighing\n{INTERRUPTED}", "exception", "KeyboardInterrupt", "weigh"),
    "py-spy without ids": (SPY.format("").replace("Thread 71", "Thread"), "timeout", None, "weigh"),
    "a status in a sentence": ("It ends at once with 0xC0000005.", *SEGV, None),
    "a signal in small letters": ("The job dies of sigsegv.", *SEGV, None),
    "Windows' dialog": (
        "The instruction at 0x7ff01 referenced memory at 0x0.\nThe memory could not be read.",
        *(*SEGV, None),
    ),
    "an .ips with no threads": (
        '"pid" : 7,\n"exception" : {"type":"EXC_BAD_ACCESS","signal":"SIGSEGV"},\n"ter',
        *(*SEGV, None),
    ),
    "a runtime's abort in a crash report": (
        "Exception Type:  EXC_CRASH (SIGABRT)\n\nApplication Specific Information:\n"
        "Cannot form weak reference to instance (0x600) of class Dial.",
        *("fatal", "SIGABRT", None),
    ),
    "a logged class": (
        "INFO:yard:Worker error: <class 'yard.DriftError'>, 3 g too much",
        *("exception", "yard.DriftError", None),
    ),
    "a frame broken after its path": (
        'File "gate.py"\n, line 4, in weigh\nKeyError: 0',
        *("exception", "KeyError", "weigh"),
    ),
}


@pytest.mark.parametrize("form", RIGHT)
def test_each_form_is_read(form):
    text, *expected = RIGHT[form]
    (crash,) = (Signer().sign(each).crash for each in read_report(text).crashes)
    assert [crash.kind, crash.type, crash.culprit] == expected


def test_an_empty_message_ends_with_its_block():
    report = '```\n  File "a.py", line 4, in weigh\nAssertionError:{}\n```\nIt began today.'
    assert read_report(report.format("")).crashes[0].message is None
    assert read_report(report.format("\n\ntoo heavy")).crashes[0].message == "too heavy"


@pytest.mark.parametrize(
    "text",
    [
        "yard.Gate: opened\nyard.Gate: closed",
        "It should say so, instead of a bare KeyError.",
        "ValueError would be a better choice here.",
        "If the kernel dies, the file is kept.",
        "The kernel exited with code 0",
        "- Add a section on SIGSEGV.",
        "Ideas\nAll they know is that the kernel died.",
        "colour = c0000005",
        "scale.DriftWarning: 3 g",
        "There were 0 segfaults.",
        "Call install_sigsegv first.",
        "INFO:yard:Retrying on error <class 'OSError'>, at most twice",
        "Cannot form weak reference is what the manual calls it.",
    ],
)
def test_lookalikes_are_no_failures(text):
    assert read_report(text).crashes == ()
