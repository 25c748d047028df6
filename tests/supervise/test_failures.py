import sys

import pytest

from recrash.model.attempt import Outcome
from recrash.parse import read_text
from recrash.signature import Signer
from supervising import functions

IN_A_THREAD = """
    import threading
    def work(): raise ValueError("in a thread")
    threading.Thread(target=work, name="loader").start()
"""


def test_a_pass_records_its_output_and_its_cost(attempt):
    made = attempt("import sys; print('out'); print('err', file=sys.stderr); print('end')")
    assert (made.outcome, made.crash, made.notes) == (Outcome.PASSED, None, ())
    assert made.output == "out\nerr\nend\n"
    assert made.cpu_seconds > 0 and made.peak_memory > 2**20


def test_an_exception_keeps_its_chain(attempt, python):
    code = """
        import json
        class Unusable(Exception): pass
        def load():
            try:
                try: {}["key"]
                except KeyError: json.loads("{")
            except ValueError as error: raise Unusable("bad\\nconfig \\udc80") from error
        load()
    """
    made = attempt(code, python=python)
    crash = made.crash
    assert (crash.type, crash.message, crash.exit_code) == ("Unusable", "bad\nconfig \\udc80", 1)
    assert [(f.function, f.line) for f in crash.python_stack] == [("load", 7), ("<module>", 8)]
    assert (crash.cause.type, crash.context) == ("json.decoder.JSONDecodeError", None)
    assert crash.cause.context.type == "KeyError"
    printed = read_text(made.output)[0]
    assert Signer().sign(printed).signature == Signer().sign(crash).signature


def test_a_group_keeps_its_members(attempt):
    crash = attempt("raise ExceptionGroup('two', [KeyError(1), OSError('disk')])").crash
    assert [(m.type, m.message) for m in crash.members] == [("KeyError", "1"), ("OSError", "disk")]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("def broken(:", "SyntaxError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("def f(): f()\nf()", "RecursionError"),
        ("class Odd(Exception):\n  def __str__(self): 1 / 0\nraise Odd", "Odd"),
        ("import sys; sys.excepthook = lambda *_: None; 1 / 0", "ZeroDivisionError"),
        ("import os; os.closerange(0, 999); 1 / 0", "ZeroDivisionError"),
        ("error = KeyError(); error.__cause__ = error; raise error", "KeyError"),
    ],
)
def test_awkward_exceptions_are_still_structure(attempt, code, name):
    made = attempt(code)
    assert (made.crash.kind, made.crash.type, made.captured_by) == ("exception", name, "helper")


def test_an_exception_in_a_thread_fails_though_the_exit_code_is_0(attempt, python):
    crash = attempt(IN_A_THREAD, python=python).crash
    assert (crash.type, crash.exit_code) == ("ValueError", 0)
    assert (functions(crash.python_stack)[0], *crash.notes) == (
        "work",
        "raised in the thread loader",
    )


def test_a_repro_can_opt_out_of_thread_exceptions(attempt):
    made = attempt(IN_A_THREAD, fail_on_thread_exception=False)
    assert made.outcome == Outcome.PASSED
    assert made.notes == ("the thread loader died of an exception: ValueError: in a thread",)


def test_an_unraisable_exception_is_only_noted(attempt):
    made = attempt("class Leaky:\n  def __del__(self): raise OSError('late')\nkept = Leaky()")
    assert (made.outcome, *made.notes) == (
        Outcome.PASSED,
        "an exception was ignored: OSError: late",
    )


@pytest.mark.parametrize(
    "handler",
    [
        "traceback.print_exc()",
        "sys.excepthook(*sys.exc_info())",
        "_, sys.last_value, sys.last_traceback = sys.exc_info()",
    ],
)
def test_a_handled_exception_is_no_failure(attempt, handler):
    code = f"import sys, traceback\ndef f():\n  try: 1 / 0\n  except Exception: {handler}\nf()"
    assert attempt(code).outcome == Outcome.PASSED
    assert attempt([sys.executable, "-c", code]).outcome == Outcome.PASSED


def test_a_plain_command_is_read_from_its_output(attempt):
    made = attempt([sys.executable, "-I", "-c", "def f(): int('x')\nf()"])
    assert (made.crash.type, made.captured_by) == ("ValueError", "output")
    assert functions(made.crash.python_stack) == ["f", "<module>"]


def test_a_python_command_is_watched_as_a_script_is(attempt):
    code = "import threading; threading.Thread(target=lambda: 1 / 0).start()"
    made = attempt([sys.executable, "-c", code])
    assert (made.crash.type, made.captured_by) == ("ZeroDivisionError", "helper")


def test_exits_and_signals_are_kinds_of_their_own(attempt):
    exited = attempt("raise SystemExit(3)").crash
    assert (exited.kind, exited.exit_code, exited.signal) == ("exit", 3, None)
    killed = attempt("import os; os.kill(os.getpid(), 15)").crash
    assert (killed.kind, killed.type, killed.signal) == ("signal", "SIGTERM", "SIGTERM")


def test_an_earlier_traceback_is_not_blamed_for_a_signal(attempt):
    code = "import os, traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\nos.abort()"
    crash = attempt(code).crash
    assert (crash.kind, crash.type, crash.message) == ("signal", "SIGABRT", None)


def test_forbidden_output_is_seen_even_in_the_part_that_is_not_kept(attempt):
    code = "print('.' * 999_999, 'loss: nan', '.' * 999_999)"
    made = attempt(code, fail_if_output=("never", "loss: nan"))
    assert (made.crash.kind, made.crash.message) == ("output", "loss: nan")
    assert "loss" not in made.output


@pytest.mark.parametrize("capture", ["auto", "output"])
def test_a_missing_program_is_an_error_and_no_failure(attempt, capture):
    made = attempt(["no-such-program"], capture=capture)
    assert made.outcome == Outcome.ERROR
    assert made.reason.startswith("no-such-program could not be started: No such file")
    assert attempt("").outcome == Outcome.PASSED
