import os
import pty
import re
import subprocess
import sys

import pytest
from scipy import stats


def only(document):
    (repro,) = document["repros"]
    return repro


def test_a_fixed_count_with_a_rate_for_each_signature(recrash, scripted):
    scripted("if ticket % 4 == 0: 1 / 0\nif ticket == 1: os.abort()")
    document = recrash.json("run", "job.py", "-n", 12, "-j", 3, code=1)
    repro = only(document)
    assert document["format"] == 1
    assert [repro[key] for key in ("name", "variant", "verdict")] == ["job", None, "flaky"]
    assert (repro["attempts"], repro["failures"], repro["change"]) == (12, 4, "new")
    exact = stats.binomtest(4, 12).proportion_ci(method="exact")
    assert repro["rate"] == pytest.approx(
        {"estimate": 1 / 3, "low": exact.low, "high": exact.high, "confidence": 0.95}
    )
    seen = [(s["crash"]["type"], s["count"], s["rate"]["estimate"]) for s in repro["signatures"]]
    assert seen == [("ZeroDivisionError", 3, 3 / 12), ("SIGABRT", 1, 1 / 12)]
    assert recrash.json("report") == document


def test_few_attempts_when_they_agree_and_more_when_mixed(recrash, scripted, write):
    write("recrash.yaml", "sampling: {max_attempts: 14, time_per_repro: 1h}")
    write("fine.py", "")
    scripted("assert ticket % 2")
    fine, mixed = recrash.json("run", "fine.py", "job.py")["repros"]
    assert (fine["verdict"], fine["attempts"], mixed["attempts"]) == ("passed", 5, 14)
    assert fine["rate"]["high"] > stats.binomtest(0, 5).proportion_ci(method="exact").high


def test_until_fail_beats_the_repros_count_but_not_n(recrash, scripted, write):
    scripted("assert ticket != 7")
    write("job.yaml", "script: job.py\nattempts: 2")
    assert only(recrash.json("run", "job.yaml", "--until-fail", "-j", 1))["attempts"] == 8
    assert only(recrash.json("run", "job.yaml", "--until-fail", "-n", 3))["attempts"] == 3


def test_rule_out(recrash):
    repro = only(recrash.json("run", "--rule-out", "10%", "--", "true", code=0))
    assert repro["attempts"] == 29
    assert 0.098 < repro["rate"]["high"] <= 0.1


def test_the_table_and_its_next_step(recrash, scripted):
    scripted("def weights(): return 1 / (ticket % 2)\nweights()")
    done = recrash("run", "job.py", "-n", 4)
    header, row, *_, last = done.stdout.splitlines()
    assert header.split()[:3] == ["repro", "verdict", "failed"]
    assert row.split()[:5] == ["job", "flaky", "2/4", "50%", "(6–94)"]
    assert row.endswith("ZeroDivisionError in weights")
    assert re.fullmatch(r"job is flaky. Next: recrash explain --share \S+/tickets job.py", last)
    assert done.stderr == ""


def test_progress_appears_on_a_terminal(recrash, tmp_path):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*recrash.argv, "run", "-n", "2", "--", "true"],
        cwd=tmp_path,
        env=recrash.env | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError), open(ours, "rb", buffering=0) as terminal:
            while True:
                shown += terminal.read(4096)
        assert b"\x1b" not in process.stdout.read()
    assert b"/2 attempts" in shown


EXPECTATIONS = [
    ("1/0", "{verdict: failing, type: ZeroDivisionError, message: by zero}", True, "reproduced"),
    ("1/0", "{type: [KeyError, ZeroDivisionError]}", True, "reproduced"),
    ("1/0", "{verdict: failing, type: KeyError}", False, "failed in another way"),
    ("1/0", "{verdict: failing, message: got None}", False, "failed in another way"),
    ("1/0", "{kind: signal}", False, "failed in another way"),
    ("1/0", "0123456789", False, "failed in another way"),
    ("pass", "failing", False, "did not fail"),
    ("pass", "flaky", True, "did not fail"),
    ("1/0", "flaky", True, "reproduced"),
    ("import json; json.loads('')", "{type: JSONDecodeError}", True, "reproduced"),
]


def test_expectations(recrash, write):
    write("r.yaml", "---\n".join(f"code: {c}\nexpect: {e}\n" for c, e, _, _ in EXPECTATIONS))
    repros = recrash.json("run", "r.yaml", "-n", 2, code=1)["repros"]
    assert [(r["as_expected"], r["reproduction"]) for r in repros] == [e[2:] for e in EXPECTATIONS]


def test_a_pasted_log_and_its_id_as_expectations(recrash, write, tmp_path):
    script = write("bug.py", "def load(): return {}['weights']\nload()")
    write("paste.txt", subprocess.run([sys.executable, script], stderr=-1, text=True).stderr)
    write("r.yaml", "script: bug.py\nexpect: {log: paste.txt}")
    repro = only(recrash.json("run", "r.yaml", "-n", 1, code=0))
    write("r.yaml", f"script: bug.py\nexpect: {{signature: {repro['signatures'][0]['id']}}}")
    assert only(recrash.json("run", "r.yaml", "-n", 1, code=0))["reproduction"] == "reproduced"


def test_a_panic_has_the_signature_of_its_paste(recrash, write):
    script = write(
        "bug.py",
        """
        import sys
        class PanicException(BaseException): __module__ = "pyo3_runtime"
        said = "called `Option::unwrap()` on a `None` value"
        print(f"thread '<unnamed>' panicked at src/series.rs:212:42:\\n{said}", file=sys.stderr)
        raise PanicException(said)
        """,
    )
    paste = subprocess.run([sys.executable, script], stderr=-1, text=True).stderr
    (log,) = recrash.json("classify", "-", input=paste)["logs"]
    (live,) = only(recrash.json("run", "bug.py", "-n", 1))["signatures"]
    assert live["id"] == log["signature"]["id"]


def test_a_paste_without_the_native_stack_is_still_reproduced(recrash, write):
    write("bug.py", "import ctypes\ndef peek(): ctypes.string_at(0)\npeek()")
    write("other.py", "import ctypes\ndef poke(): ctypes.memset(0, 0, 1)\npoke()")
    write(
        "paste.txt",
        """
        Fatal Python error: Segmentation fault

        Current thread 0x00007f3b5c1e8740 (most recent call first):
          File "/usr/lib/python3.11/ctypes/__init__.py", line 519 in string_at
          File "/home/user/bug.py", line 2 in peek
          File "/home/user/bug.py", line 3 in <module>
        """,
    )
    write("r.yaml", "script: bug.py\nexpect: paste.txt\n---\nscript: other.py\nexpect: paste.txt")
    found = [repro["reproduction"] for repro in recrash.json("run", "r.yaml", "-n", 1)["repros"]]
    assert found == ["reproduced", "failed in another way"]


def test_what_cannot_be_run_is_no_pass_and_stops_nothing_else(recrash, write):
    write(
        "r.yaml",
        """
        command: [no-such-program-anywhere]
        ---
        code: pass
        setup: echo no compiler >&2; exit 4
        ---
        code: pass
        requires: no-such-program-anywhere
        ---
        code: pass
        """,
    )
    repros = recrash.json("run", "r.yaml", "-n", 2, code=3)["repros"]
    assert [(r["verdict"], r["attempts"]) for r in repros] == [
        ("error", 0),
        ("error", 0),
        ("skipped", 0),
        ("passed", 2),
    ]
    assert "no compiler" in repros[1]["reason"]
    assert repros[0]["rate"]["estimate"] is None


def test_a_bad_file_stops_everything_before_it_starts(recrash, write, tmp_path):
    write("a.py", "open('ran', 'w')")
    write("b.yaml", "code: x\ntimout: 3")
    done = recrash("run", "a.py", "b.yaml")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "recrash: b.yaml:2: unknown key `timout`\n  Did you mean `timeout`?\n"
    assert not (tmp_path / "ran").exists() and not (tmp_path / "results").exists()


def test_a_file_left_out_of_the_scratch_folder_is_pointed_out(recrash, write):
    write("helper.py", "")
    write("r.yaml", "code: import helper\n---\ncode: import not_installed")
    forgot, other = recrash.json("run", "r.yaml", "-n", 1)["repros"]
    assert forgot["notes"][0].startswith("helper.py is beside the repro")
    assert other["notes"] == []


def test_the_grid_names_the_deciding_axis(recrash, write):
    write(
        "m.yaml",
        """
        code: import os; assert os.environ["MODE"] == "on"
        matrix: {env: {MODE: [on, off], SIZE: [1, 2]}}
        """,
    )
    lines = [
        " ".join(line.split()) for line in recrash("run", "m.yaml", "-n", 1).stdout.split("\n")
    ]
    assert "MODE=off failing 1/1 failing 1/1" in lines
    assert "Which failure was seen, if any, follows MODE alone." in lines


def test_a_budget_ends_the_run_and_a_cancelled_attempt_is_not_counted(recrash, write):
    write("slow.py", "import time; time.sleep(600)")
    repro = only(recrash.json("run", "slow.py", "--budget", "0.3s", code=3))
    assert (repro["verdict"], repro["attempts"]) == ("error", 0)
    assert "budget" in repro["reason"]


@pytest.mark.parametrize("command", [("run",), ("explain",), ("minimize", "-o", "small.py")])
def test_a_budget_ends_a_setup_that_hangs(recrash, write, command):
    write("stuck.yaml", "code: pass\nsetup: sleep 3000")
    done = recrash(*command, "stuck.yaml", "--budget", "0.3s")
    assert done.returncode == 3
    assert "the budget ended before it was prepared" in done.stdout + done.stderr


def test_a_supervisor_that_dies_costs_one_uncounted_attempt(recrash, scripted, tmp_path):
    scripted(
        "import re, glob, time\n"
        "while ticket == 1:\n"
        "    log = open(glob.glob('results/recrash/logs/*')[0]).read()\n"
        "    for pid in re.findall(r'(\\d+) INFO supervisor started', log)[:1]:\n"
        "        os.kill(int(pid), 9)\n"
        "        time.sleep(600)\n"
    )
    repro = only(recrash.json("run", "job.py", "-n", 3, "-j", 1, code=0))
    assert (repro["verdict"], repro["attempts"]) == ("passed", 3)
    assert repro["notes"] == [
        "not counted: the process that watched it died of SIGKILL (1 attempt)"
    ]
    log = (tmp_path / "results/recrash/logs/recrash-1.log").read_text()
    assert log.count("supervisor started") == 2


def test_show(recrash, write):
    write(
        "bug.py",
        """
        def parse(): int("\\x1b[2Jx")
        print("step one \\x1b]0;title\\x07")
        try: parse()
        except ValueError as error: raise RuntimeError("cannot load") from error
        """,
    )
    (signature,) = only(recrash.json("run", "bug.py", "-n", 1))["signatures"]
    for subject in ([], ["bug"], [signature["id"]], [signature["attempt"]]):
        text = recrash("show", *subject).stdout
        for part in ("RuntimeError: cannot load", "caused by:", "parse  ", "| step one", "python"):
            assert part in text
        assert "\x1b" not in text and "\x07" not in text
    assert recrash.json("show", 1)["attempt"]["crash"]["cause"]["type"] == "ValueError"
    assert recrash("show", 99).returncode == recrash("show", "nothing").returncode == 2


def test_digits_that_are_no_attempt_name_a_repro_or_a_signature(recrash, write):
    write("41234.py", "raise SystemExit(2)")
    (signature,) = only(recrash.json("run", "41234.py", "-n", 1))["signatures"]
    assert signature["id"][:4].isdecimal()
    for subject in ("41234", signature["id"][:4]):
        assert signature["id"] in recrash("show", subject).stdout
        assert recrash.json("export", subject)["signature"]["id"] == signature["id"]


def test_a_pytest_repro_finds_its_conftest(recrash, write):
    write("conftest.py", "import pytest\n@pytest.fixture\ndef answer(): return 42")
    write("test_it.py", "def test_it(answer): assert answer == 42")
    write("r.yaml", "{command: pytest test_it.py, env: {PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1}}")
    assert only(recrash.json("run", "r.yaml", "-n", 1))["verdict"] == "passed"
