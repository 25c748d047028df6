import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from recrash.model.attempt import Outcome
from recrash.model.repro import Step
from recrash.signature import Signer
from supervising import compile_library, functions, linux_only

pytestmark = linux_only


def culprit(made):
    return Signer().sign(made.crash).crash.culprit


def signature(made):
    return Signer().sign(made.crash).signature.id


@pytest.mark.parametrize(
    ("call", "kind", "name", "blamed"),
    [
        ("segv", "signal", "SIGSEGV", "write_nowhere"),
        ("fpe", "signal", "SIGFPE", "divide"),
        ("abrt", "signal", "SIGABRT", "give_up"),
        ("ill", "signal", "SIGILL", "illegal"),
        ("trap", "signal", "SIGTRAP", "breakpoint"),
        ("bus", "signal", "SIGBUS", "read_past_file"),
        ("null_call", "signal", "SIGSEGV", "call_nowhere"),
        ("assertion", "check", "SIGABRT", "check_shape"),
        ("uncaught", "cpp-exception", "std::out_of_range", "throw_range"),
        ("double_free", "memory", "SIGABRT", "free_twice"),
        ("raise_again", "signal", "SIGSEGV", "write_nowhere"),
        ("null_call_raised_again", "signal", "SIGSEGV", "call_nowhere"),
        ("hide", "signal", "SIGSEGV", "write_nowhere"),
        ("segv_in_two_threads", "signal", "SIGSEGV", "write_nowhere"),
    ],
)
def test_each_fault_is_blamed_on_its_function(attempt, calling, call, kind, name, blamed):
    made = attempt(calling(f"faults.{call}()"))
    assert (made.crash.kind, made.crash.type, made.captured_by) == (kind, name, "ptrace")
    assert culprit(made) == f"faults::{blamed}"


@pytest.mark.parametrize("loader", ["CDLL", "PyDLL"], ids=["without the GIL", "with it"])
def test_stacks_are_interleaved_as_they_were_called(attempt, calling, python, loader):
    body = """
        def größe():
            faults.segv()
        faults.call_back(ctypes.CFUNCTYPE(None)(lambda: größe()))
    """
    made = attempt(calling(body, loader), python=python)
    (thread,) = made.threads
    shown = [(call.python or call.native).function for call in thread.calls if not call.plumbing]
    name = None if python.endswith("t") else "größe"  # pystack reads free-threaded builds
    assert shown[:7] == [
        *("faults::write_nowhere()", "segv", name, "<lambda>"),
        *("call_back", "caller", "<module>"),
    ]
    assert [frame.line for frame in made.crash.python_stack] == [5, 6, 6, 8]
    assert (made.crash.fault_address, thread.crashed) == (0x18, True)
    assert made.crash.native_stack[0].module == "libfaults.so"


def test_python_frames_agree_with_the_interpreters_own_account(attempt, python):
    code = """
        import asyncio, contextlib, json, os, threading, traceback
        def die(_):
            print([(f.name, f.lineno) for f in traceback.extract_stack()][::-1]); os.abort()
        @contextlib.contextmanager
        def context():
            yield [json.dumps(
                item,
                default=die,
                indent=1,
            ) for item in [{1: object()}]]
        async def main():
            with context(): pass
        threading.Thread(target=asyncio.run, args=[main()]).start()
    """
    made = attempt(code, python=python)
    assert made.output.strip() == str([(f.function, f.line) for f in made.crash.python_stack])
    assert [thread.crashed for thread in made.threads] == [False, True]


def test_a_thread_that_python_never_saw_gets_the_stack_that_waited_for_it(attempt, calling):
    made = attempt(calling("faults.segv_in_thread()"))
    assert culprit(made) == "faults::write_nowhere"
    assert made.crash.python_stack[0].function == "caller"
    main = made.threads[0]
    assert [call.python.function for call in main.calls if call.python] == ["caller", "<module>"]


def test_every_one_of_200_threads_is_read(attempt, calling):
    made = attempt(calling("faults.start_idle_threads(200); faults.segv()"))
    assert len(made.threads) == 201 and sum(thread.crashed for thread in made.threads) == 1


def test_a_stack_with_an_overwritten_frame_is_kept_as_far_as_it_goes(attempt, calling):
    body = "(lambda: (ctypes.memset(id(caller.__code__), 255, 16), faults.segv()))()"
    crash = attempt(calling(body)).crash
    assert functions(crash.python_stack) == ["<lambda>"]
    assert crash.notes == ("a Python stack could be read only in part",)


def test_a_fault_in_an_exit_handler(attempt, calling):
    made = attempt(calling("faults.segv_at_exit()"))
    assert culprit(made) == "faults::write_nowhere"
    assert "exit" in functions(made.crash.native_stack)


def test_a_fault_after_the_main_thread_has_exited(attempt, calling):
    body = """
        import threading
        def late():
            while "zombie" not in open("/proc/self/status").read(): pass
            faults.segv()
        threading.Thread(target=late).start()
        ctypes.CDLL(None).pthread_exit(0)
    """
    made = attempt(calling(body))
    assert (culprit(made), made.crash.python_stack[0].function) == ("faults::write_nowhere", "late")


@pytest.mark.parametrize("call", ["overflow", "overflow_in_thread"])
def test_an_overflow_is_named_the_same_wherever_it_ran_out(attempt, calling, call):
    made = [attempt(calling(f"faults.{call}()")) for _ in range(6)]
    assert {culprit(each) for each in made} == {"faults::ping"}
    assert all("the thread's stack overflowed" in each.crash.notes for each in made)


def test_a_fault_that_is_survived_is_no_failure_and_is_not_blamed_later(attempt, calling):
    assert attempt(calling("faults.survive()")).outcome == Outcome.PASSED
    assert attempt(calling("faults.survive(); sys.exit(2)")).crash.kind == "exit"
    assert culprit(attempt(calling("faults.survive(); faults.segv()"))) == "faults::write_nowhere"


def test_two_faults_from_one_line_are_two_bugs_wherever_they_are_installed(
    attempt, calling, library, tmp_path
):
    moved = shutil.copy(library, tmp_path)
    reads, writes = (attempt(calling(f"faults.either({which})")) for which in (0, 1))
    elsewhere = attempt(calling("faults.either(1)", path=moved))
    assert signature(reads) != signature(writes) == signature(elsewhere)


def test_a_stripped_function_has_an_offset_and_no_neighbours_name(attempt, calling, tmp_path):
    source = Path(__file__).with_name("faults.cpp")
    (tmp_path / "exports").write_text("{ global: segv; fpe; local: *; };")
    stripped = compile_library(source, tmp_path, "-s", f"-Wl,--version-script={tmp_path}/exports")
    first, again = (attempt(calling("faults.segv()", path=stripped)).crash for _ in "12")
    assert functions(first.native_stack[:2]) == [None, "segv"]
    assert first.native_stack[0] == again.native_stack[0] and first.native_stack[0].offset > 0


WORKER = """
    import multiprocessing
    worker = multiprocessing.get_context({method!r}).Process(target=doomed)
    worker.start()
    worker.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_workers_death_is_the_failure_though_its_parent_goes_on(
    monkeypatch, attempt, calling, method
):
    monkeypatch.setattr("recrash.supervise.execution.AFTER_WORKER_DEATH", 120)
    code = "def doomed(): faults.segv()\n" + calling(WORKER.format(method=method))
    crash = attempt(code).crash
    assert (crash.signal, crash.exit_code, crash.python_stack[0].function) == (
        "SIGSEGV",
        0,
        "doomed",
    )


def test_a_repro_can_opt_out_of_its_workers_deaths(attempt, calling):
    code = "def doomed(): faults.segv()\n" + calling(WORKER.format(method="fork"))
    made = attempt(code, fail_on_worker_crash=False)
    assert made.outcome == Outcome.PASSED and made.notes[0].endswith("died of SIGSEGV")


def test_a_pool_that_waits_for_a_dead_worker_is_not_waited_for(attempt, calling):
    body = "import multiprocessing; multiprocessing.get_context('fork').Pool(1).apply(doomed)"
    made = attempt("def doomed(): faults.fpe()\n" + calling(body), timeout=3600)
    assert culprit(made) == "faults::divide"


def test_a_worker_that_its_pool_terminates_is_no_failure(attempt):
    code = """
        import multiprocessing, time
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.apply_async(time.sleep, [600])
    """
    assert attempt(code).outcome == Outcome.PASSED


def test_under_pytest_the_fault_is_found_beneath_its_handler(attempt, calling, write, tmp_path):
    write("test_it.py", calling("faults.segv()").replace("caller", "test_doomed"))
    command = ["sh", "-c", f"{sys.executable} -m pytest -q test_it.py; echo done"]
    crash = attempt(command, stage=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).crash
    assert (crash.native_stack[0].function, crash.fault_address) == (
        "faults::write_nowhere()",
        0x18,
    )
    assert (crash.kind, crash.python_stack[0].function) == ("signal", "test_doomed")


def test_an_uncaught_nsexception_has_its_stack_though_no_signal_comes(attempt, calling, tmp_path):
    if not shutil.which("gnustep-config"):
        pytest.skip("needs GNUstep")
    flags = [
        flag
        for kind in ("--objc-flags", "--base-libs")
        for flag in subprocess.check_output(["gnustep-config", kind], text=True).split()
        if flag not in ("-MMD", "-MP", "-rdynamic")
    ]
    source = Path(__file__).with_name("immutable.m")
    library = compile_library(source, tmp_path, *flags, compiler="gcc")
    made = attempt(calling("faults.fill_weights()", path=library))
    crash = made.crash
    assert (crash.kind, crash.type) == ("objc-exception", "NSInvalidArgumentException")
    assert (crash.signal, crash.exit_code, culprit(made)) == (None, 1, "fill_weights")
    assert "addObject:" in crash.message
    assert functions(crash.python_stack) == ["caller", "<module>"]


def test_the_usual_way_out_is_not_passed_off_as_a_printed_failures_stack(attempt):
    crash = attempt("print('Fatal Python error: made up'); raise SystemExit(1)").crash
    assert (crash.native_stack, crash.python_stack) == ((), ())


TENSORFLOW_DEATHS = {
    "tf.math.segment_mean(tf.ones([256, 2], tf.uint8), [0] * 256)": "SegmentReductionOp",
    "tf.signal.rfft(tf.ones([4]), [0])": "Fft",
    "tf.io.TFRecordWriter('x', tf.io.TFRecordOptions(2, compression_level=99))": "RecordWriter",
    "tf.stack([tf.ones([1] * 254)])": "InsertDim",
    "list(tf.data.Dataset.range(4).batch(2**62, drop_remainder=True))": "BatchDatasetOp",
}


@pytest.mark.tensorflow
@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs TensorFlow")
def test_tensorflow_and_not_its_caller_or_its_plumbing_is_blamed(attempt):
    boxes = "tf.ones([1,2,1,4]), tf.ones([1,2,1]), 2**31-1, 2**31-1"
    code = f"import tensorflow as tf\ntf.image.combined_non_max_suppression({boxes})"
    assert culprit(attempt(code, warm=True, timeout=600)) == "combined_non_max_suppression"


@pytest.mark.tensorflow
@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs TensorFlow")
def test_five_deaths_of_tensorflow_are_five_bugs(attempt):
    made = [
        attempt(Step(code=f"import tensorflow as tf\n{call}"), warm=True, timeout=600)
        for call in TENSORFLOW_DEATHS
    ]
    for each, blamed in zip(made, TENSORFLOW_DEATHS.values(), strict=True):
        assert each.warm and culprit(each).startswith(("tensorflow::", "tsl::"))
        assert blamed.lower() in culprit(each).lower()
    assert len(set(map(signature, made))) == 5
