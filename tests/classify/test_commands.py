import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

LOGS = Path(__file__).parents[1] / "parse" / "logs"
SCRIPT = """
    import sys


    def load(key):
        return {}[key]


    load(sys.argv[1])
"""


def paste(folder, *argv):
    done = subprocess.run([sys.executable, *argv], cwd=folder, capture_output=True, text=True)
    (folder / "paste.txt").write_text(done.stderr)
    return done.stderr


def test_a_failure_ends_with_a_command_that_works_on_it(recrash, write, tmp_path):
    write("my log.txt", paste(tmp_path, "-c", "1 / 0"))
    last = recrash("classify", "my log.txt").stdout.splitlines()[-1]
    words = shlex.split(last.removeprefix("Next: recrash "))
    assert words[0] == "init" and recrash(*words).returncode == 0
    assert "Next" not in recrash("classify", write("quiet.txt", "all is well\n")).stdout


def test_the_next_commands_keep_the_store_and_the_config(recrash, write, tmp_path):
    write("bug.md", f"```python\nimport os\n1 / 0\n```\n{paste(tmp_path, '-c', '1 / 0')}")
    write("mine.yaml", "jobs: 1\n")
    flags = "--results kept --config mine.yaml"
    *_, hint, last = recrash("classify", "bug.md", *flags.split()).stdout.splitlines()
    assert hint.endswith(f"recrash explain {flags} --like bug.md TARGET")
    init = shlex.split(last.removeprefix("Next: recrash "))
    assert recrash(*init, "--try").stdout.endswith(f"Next: recrash run {flags} bug\n")
    assert recrash("init", *flags.split()).stdout.endswith(f"Next: recrash run {flags} repro\n")


def test_run_admits_that_a_bare_segfault_matches_any(recrash, write):
    code = "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)"
    write("bug.md", f"```python\n{code}\n```\nSegmentation fault (core dumped)\n")
    recrash("init", "bug.md")
    said = " ".join(recrash("run", "bug", "-n", 1).stdout.split())
    assert "yes, reproduced" in said
    assert "this may be another bug" in said and "so any SIGSEGV matches it" in said


@pytest.mark.parametrize("late", ["in_a_thread", "lambda: Held() and None"])
def test_a_warning_below_pytests_summary_is_not_the_failure(recrash, write, tmp_path, late):
    source = f"""
        import threading
        class Held:
            def __del__(self): raise OSError("late")
        def in_a_thread():
            (thread := threading.Thread(target=lambda: 1 / 0)).start()
            thread.join()
        def test_total(pytestconfig):
            pytestconfig.add_cleanup({late})
            dict()["total"]
    """
    write("test_it.py", source)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_it.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert "ExceptionWarning" in done.stderr
    log = write("log.txt", done.stdout + done.stderr)
    assert "KeyError in test_total" in recrash("classify", log).stdout.splitlines()[0]


def test_logs_are_grouped_and_no_store_is_made(recrash, write, tmp_path):
    quiet = write("quiet.txt", "all is well\n")
    names = ("pool", "gdb-segv", "ipython-9", "dump-segv", "pytest-auto")
    paths = [*(LOGS / f"{name}.txt" for name in names), quiet]
    document = recrash.json("classify", *paths, code=0)
    assert [len(group["paths"]) for group in document["groups"]] == [3, 1, 1]
    assert document["logs"][5]["signature"] is document["logs"][5]["crash"] is None
    assert len(document["logs"][4]["others"]) == 2
    assert "KeyError in rate_for" in recrash("classify", *paths).stdout
    assert [path.name for path in tmp_path.iterdir()] == ["quiet.txt"]


def test_why_and_similar(recrash):
    text = recrash("classify", "--why", LOGS / "gdb-range.txt", LOGS / "tf-batch.txt").stdout
    assert "plumbing: skipped" in text
    assert "similar to" not in text
    assert (
        "similar to" in recrash("classify", LOGS / "gdb-range.txt", LOGS / "dump-range.txt").stdout
    )


def test_text_from_a_log_stays_text(recrash):
    log = 'File "a.py", line 1, in f\nValueError: <img src=x> ]]> ``` \x07\x1bc |\n'
    printed = {
        format: recrash("classify", "-", "--format", format, input=log).stdout
        for format in ("table", "markdown", "junit")
    }
    assert not any("\x07" in text or "\x1b" in text for text in printed.values())
    assert "````text" in printed["markdown"]
    assert "<img src=x> ]]>" in ElementTree.fromstring(printed["junit"]).find(".//failure").text


@pytest.mark.parametrize(("path", "said"), [("gone.txt", "cannot be read"), (".", "is a folder")])
def test_a_bad_path_is_refused(recrash, path, said):
    done = recrash("classify", path)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{path}: {said}" in done.stderr


@pytest.mark.parametrize(
    ("setting", "line", "cure"),
    [
        ("split: '('", 4, "before a bracket"),
        ("name:", 4, "Give it some text"),
        ("kind: exception", 3, "Give it merge, split, name or link"),
        ("merge: true", 3, "Give the rule a `name`"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line_and_cure(recrash, write, setting, line, cure):
    write("recrash.yaml", f"signatures:\n  rules:\n    - type: KeyError\n      {setting}\n")
    done = recrash("classify", LOGS / "chain.txt")
    assert done.returncode == 2
    assert f"recrash.yaml:{line}" in done.stderr and cure in done.stderr.splitlines()[-1]


def test_a_paste_was_seen_before_in_the_repro_that_made_it(recrash, write, tmp_path):
    write("job.py", SCRIPT)
    write("job.yaml", "{name: nightly, script: job.py, args: [a]}")
    live = recrash.json("run", "job.yaml", "-n", 2)["repros"][0]["signatures"][0]
    paste(tmp_path, "job.py", "another")
    (log,) = recrash.json("classify", "paste.txt")["logs"]
    assert log["signature"]["id"] == live["id"]
    assert [(seen["name"], seen["count"]) for seen in log["seen"]] == [("nightly", 2)]


@pytest.mark.parametrize(
    "words", ["--apply", "--stored a.log", "--stored --why", "--stored --format junit"]
)
def test_stored_goes_with_no_log(recrash, words):
    done = recrash("classify", *words.split())
    assert done.returncode == 2 and "--stored" in done.stderr


def test_stored_previews_applies_and_keeps_old_ids(recrash, write):
    write("job.py", SCRIPT)
    write("job.yaml", "{script: job.py, matrix: {args: [[a], [b]]}}")
    old = recrash.json("run", "job.yaml", "-n", 2, "-j", 1)["repros"][0]["signatures"][0]["id"]
    assert recrash.json("classify", "--stored")["moves"] == []

    def stored():
        repros = recrash.json("report")["repros"]
        return [(each["id"], each["count"]) for repro in repros for each in repro["signatures"]]

    write("recrash.yaml", "signatures: {rules: [{type: KeyError, split: '[ab]'}]}")
    preview = recrash.json("classify", "--stored")
    assert [(move["old"]["id"], move["attempts"]) for move in preview["moves"]] == [(old, 2)] * 2
    assert stored() == [(old, 2)] * 2
    assert recrash.json("classify", "--stored", "--apply") == preview | {"applied": True}
    assert stored() == [(move["new"]["id"], 2) for move in preview["moves"]]
    assert preview["moves"][0]["new"]["id"] in recrash("show", old).stdout
    assert recrash.json("classify", "--stored")["moves"] == []

    write("recrash.yaml", "")
    recrash("classify", "--stored", "--apply")
    assert stored() == [(old, 2)] * 2


def test_the_starter_runs_as_expected_and_is_never_overwritten(recrash, tmp_path):
    assert recrash("init").returncode == 0
    assert recrash.json("run", "repro", "-n", 2, code=0)["repros"][0]["attempts"] == 2
    (tmp_path / "repro/repro.py").write_text("mine")
    (tmp_path / "repro/repro.yaml").unlink()
    assert recrash("init").returncode == 2
    assert [path.read_text() for path in (tmp_path / "repro").iterdir()] == ["mine"]


def test_a_report_becomes_a_repro_that_reproduces_it(recrash, write, tmp_path):
    code = "def mean(xs):\n    return sum(xs) / len(xs)\n\n\nopen('ran', 'w')\nmean([])\n"
    write("theirs/stats.py", code)
    log = paste(tmp_path / "theirs", "stats.py")
    write("bug.md", f"It fails:\n```python\n{code}```\nwith\n```\n{log}```\n")
    assert recrash("init", "bug.md").returncode == 0
    assert (tmp_path / "bug/repro.py").read_text() == code
    assert not (tmp_path / "ran").exists()
    (repro,) = recrash.json("run", "bug", "-n", 1, code=0)["repros"]
    assert repro["reproduction"] == "reproduced"


@pytest.mark.parametrize("slip", ["json.dumps(table)", "json.dumps()"])
def test_a_report_with_no_failure_is_never_called_reproduced(recrash, write, slip):
    write("bug.md", f"The output looks odd:\n```python\nimport json\n{slip}\n```\n")
    assert "cannot tell whether it is reproduced" in recrash("init", "bug.md").stdout
    done = recrash("run", "bug", "-n", 1)
    assert (done.returncode, "reproduced" in done.stdout) == (1, False)


def test_versions_come_from_forms_paths_and_timestamps(recrash, write, tmp_path):
    report = """
        - **TensorFlow version (use command below)**: v2.4.0-49-g85c8b2a817f 2.4.1
        - Python version: 3.6
        - CUDA/cuDNN version: 11.0
        transformers==4.3.2
        requests==2.25.1
        ```
        >>> import transformers, my_utils
        >>> my_utils.go()
        2021-02-19 10:00:00.1: I tensorflow/core/a.cc:1] ready
        Traceback (most recent call last):
          File "/env/lib/python3.8/site-packages/sklearn/base.py", line 3, in fit
        ValueError: bad
        ```
    """
    done = recrash("init", write("report.txt", report), "-o", "out")
    written = yaml.safe_load((tmp_path / "out/repro.yaml").read_text())
    assert json.loads(json.dumps(written, default=str)) == {
        "name": "out",
        "description": "ValueError in fit",
        "script": "repro.py",
        "python": "3.8",
        "packages": ["transformers==4.3.2", "scikit-learn", "tensorflow==2.4.1"],
        "exclude_newer": "2021-02-20",
        "expect": {"verdict": "failing", "log": "report.txt"},
    }
    assert "whatever provides: my_utils" in done.stdout


def test_init_lists_only_what_can_be_a_package(recrash, write, tmp_path):
    write(
        "report.txt",
        """
        numpy version: ١.٢
        Traceback (most recent call last):
          File "/env/site-packages/café/io.py", line 1, in load
          File "/env/site-packages/__/io.py", line 1, in load
          File "/env/site-packages/numpy/io.py", line 2, in read
        KeyError: 'x'
        """,
    )
    assert recrash("init", "report.txt", "-o", "bug").returncode == 0
    assert "packages: [numpy]\n" in (tmp_path / "bug/repro.yaml").read_text()


def test_the_guesses_of_an_explanation_are_seen_as_one_repro(recrash, write):
    write("job.py", "assert hash('a') % 2, 'even'")
    found = recrash.json(
        "explain", "job.py", "--factor", "hash_seed", "--no-patch", "--budget", "5m", code=0
    )
    frame = '  File "job.py", line 1, in <module>'
    write("log.txt", f"Traceback (most recent call last):\n{frame}\nAssertionError: even\n")
    (log,) = recrash.json("classify", "log.txt")["logs"]
    assert [(seen["name"], seen["variant"]) for seen in log["seen"]] == [("job", None)]
    assert log["seen"][0]["count"] >= found["causes"][0]["provoking"]["failures"]
