import re
import shutil
import subprocess

import pytest


def first_attempt(recrash, target, *flags, **options):
    (result,) = recrash.json("run", target, "-n", 1, *flags, **options)["repros"]
    return result["signatures"][0]


@pytest.mark.parametrize("target", [("job.py",), ("job.py", "--warm"), ("command.yaml",)])
def test_the_hash_seed_is_the_recorded_one(recrash, write, target):
    write("job.py", "raise ValueError(hash('text'))")
    write("command.yaml", "{command: [python, job.py], files: [job.py]}")
    failure = first_attempt(recrash, *target)
    done = recrash("replay", failure["attempt"])
    assert done.returncode == 1 and f"ValueError: {failure['crash']['message']}\n" in done.stderr
    assert "changed since" not in done.stderr


def test_factors_variables_and_edits_are_as_they_were(recrash, write):
    write(
        "r.yaml",
        """
        code: |
          import os, random, time
          print("ready")
          while not os.path.exists("go"):
              time.sleep(0.01)
          raise ValueError(f"{random.random()} {os.environ['TF_MODE']}")
        edit: {file: go, write: "", on_output: ready}
        factors: {random_seed: 4}
        """,
    )
    failure = first_attempt(recrash, "r.yaml", env={"TF_MODE": "then"})
    done = recrash("replay", failure["attempt"], env={"TF_MODE": "now"})
    assert re.fullmatch(r"0\.\d+ then", failure["crash"]["message"])
    assert failure["crash"]["message"] in done.stdout


def test_it_warns_of_changes_and_of_secrets_that_were_not_kept(recrash, write):
    write("r.yaml", "{script: job.py, env: {API_TOKEN: hunter22}}")
    write("job.py", "1 / 0")
    failure = first_attempt(recrash, "r.yaml")
    write("job.py", "import os; print(os.environ.get('API_TOKEN'))")
    done = recrash("replay", failure["attempt"])
    assert (done.returncode, done.stdout) == (0, "None\n")
    assert "file job.py changed" in done.stderr and "$API_TOKEN was a secret" in done.stderr


@pytest.mark.parametrize("call", ["work()", "threading.Thread(target=work).start()"])
def test_pdb_opens_where_it_failed(recrash, write, call):
    write("job.py", f"import threading\ndef work(size=6):\n    1 / 0\n{call}")
    done = recrash(
        "replay", first_attempt(recrash, "job.py")["attempt"], "--pdb", input="p size * 7"
    )
    assert "(Pdb) 42" in done.stdout


def test_gdb_stops_at_the_fault_with_the_same_seed(recrash, write):
    trial = ["gdb", "-batch", "-ex", "run", "true"]
    if (
        not shutil.which("gdb")
        or b"normally" not in subprocess.run(trial, capture_output=True).stdout
    ):
        pytest.skip("gdb is missing, or may not trace here")
    write("job.py", "import os\nprint('hash', hash('text'), flush=True)\nos.abort()")
    number = first_attempt(recrash, "job.py")["attempt"]
    seen = re.search(r"hash -?\d{6,}", recrash("show", number).stdout)[0]
    output = recrash("replay", number, "--gdb").stdout
    assert seen in output and "received signal SIGABRT" in output


def test_an_unknown_attempt_is_bad_usage(recrash, write):
    write("job.py", "pass")
    recrash("run", "job.py", "-n", 1)
    done = recrash("replay", 99)
    assert done.returncode == 2 and "there is no attempt 99" in done.stderr
