"""The real command against a real scheduler. Repros report to the test through a ledger file."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

import recrash as package
from wheels import make_wheel

NOTE = """
import os
def note(*words):
    with open(os.environ["LEDGER"], "a") as ledger:
        print(os.environ["MACHINE"], *words, file=ledger)
"""


@pytest.fixture
def repro(write, tmp_path):
    """repro(name, code, more YAML) writes one whose code can call note(...)."""

    def repro(name, code, more=""):
        write(f"repros/{name}.py", NOTE + code)
        ledger = tmp_path / "ledger"
        return write(f"repros/{name}.yaml", f"script: {name}.py\nenv: {{LEDGER: {ledger}}}\n{more}")

    return repro


@pytest.fixture
def ledger(recrash, tmp_path):
    recrash.share(tmp_path / "ledger").touch()
    return lambda: [line.split() for line in (tmp_path / "ledger").read_text().splitlines()]


def test_every_attempt_is_made_once_in_an_unpinned_interpreter(
    recrash, cluster, repro, ledger, write, wait_for
):
    write("repros/data/words.txt", "travelled")
    path = repro(
        "many",
        "note(hash('x'), os.environ.get('OMP_NUM_THREADS'), open('made.txt').read(), os.getcwd())",
        'files: [data]\nsetup: cp data/words.txt made.txt; echo $MACHINE setup >> "$LEDGER";'
        # Or one machine could make every attempt before the other is ready.
        ' until grep -q big "$LEDGER" && grep -q small "$LEDGER"; do sleep 0.05; done',
    )
    (result,) = recrash.json("run", path, "-n", 60, "--scheduler", cluster.address, code=0)[
        "repros"
    ]
    assert (result["verdict"], result["attempts"]) == ("passed", 60)
    setups = Counter(line[0] for line in ledger() if line[1] == "setup")
    assert setups == {"big": 1, "small": 1}
    attempts = [line for line in ledger() if line[1] != "setup"]
    assert len(attempts) == len({line[1] for line in attempts}) == 60
    for machine, _, threads, data, folder in attempts:
        assert (threads, data) == ("None", "travelled")
        assert folder.startswith(str(cluster.folder / machine))
    wait_for(lambda: not cluster.leftovers())


def test_evidence_comes_back_without_the_workers_secrets(recrash, cluster, repro):
    code = "def divide():\n    print('key', os.environ['SITE_TOKEN'])\n    1 / 0\ndivide()"
    path = repro("fails", code, "requires: [only-on-big]")
    (result,) = recrash.json("run", path, "-n", 8, "--scheduler", cluster.address)["repros"]
    (signature,) = result["signatures"]
    assert (signature["count"], signature["crash"]["type"]) == (8, "ZeroDivisionError")
    assert signature["crash"]["python_stack"][0]["function"] == "divide"
    shown = recrash("show", signature["id"]).stdout
    assert "key [hidden]" in shown
    assert os.uname().nodename in shown


def test_the_workers_decide_what_is_skipped_and_what_is_an_error(recrash, cluster, repro, ledger):
    repro("a", "", "requires: [on-no-machine]")
    repro("b", "", "setup: echo no compiler; exit 7")
    repro("c", "note()", "setup: test $MACHINE = small")
    done = recrash("run", "repros", "-n", 4, "--scheduler", cluster.address)
    verdicts = [line.split()[1] for line in done.stdout.splitlines()[1:4]]
    assert (done.returncode, verdicts) == (3, ["skipped", "error", "passed"])
    assert "needs on-no-machine" in done.stdout
    assert "no compiler" in done.stdout
    assert ledger() == [["small"]] * 4


def test_a_budget_ends_the_wait_for_a_workers_setup(recrash, cluster, repro):
    path = repro("slow", "", "setup: sleep 3000")
    done = recrash("run", path, "--budget", "0.5s", "--scheduler", cluster.address)
    assert done.returncode == 3
    assert "the budget ended before" in done.stdout


@pytest.mark.slow
def test_an_idle_worker_cannot_refuse_a_repro_for_a_busy_one(
    recrash, cluster, repro, ledger, wait_for, tmp_path
):
    signals = recrash.share(tmp_path / "signals")  # a view need not show a file that comes later
    signals.mkdir()
    go, needs = signals / "go", "requires: [only-on-big]"
    hold = f"note()\nwhile not os.path.exists({str(go)!r}): __import__('time').sleep(0.05)"
    there = ("--scheduler", cluster.address)
    try:
        busy = recrash.start("run", repro("busy", hold, needs), "-n", 2, *there)
        wait_for(lambda: len(ledger()) == 2)
        late = recrash.start("run", repro("late", "", needs), "-n", 1, *there)
        log = tmp_path / "results/recrash/logs/recrash-2.log"
        wait_for(lambda: log.exists() and "preparing" in log.read_text())
        with contextlib.suppress(subprocess.TimeoutExpired):
            late.wait(3)  # a chance for Dask to hand its question to the idle worker
    finally:
        go.touch()
    assert [run.communicate(timeout=120)[0].count("passed") for run in (busy, late)] == [1, 1]


def test_a_worker_that_is_lost_while_it_prepares_is_not_waited_for(
    recrash, start_cluster, repro, ledger, wait_for
):
    cluster = start_cluster()
    doomed = cluster.add_worker("doomed", "--no-nanny")
    cluster.add_worker("unable", "--no-nanny")
    setup = 'setup: test $MACHINE = doomed && echo $$ >> "$LEDGER" && exec sleep 600'
    client = recrash.start("run", repro("lost", "", setup), "--scheduler", cluster.address)
    ((sleeper,),) = wait_for(ledger)
    try:
        doomed.kill()
        client.communicate(timeout=120)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(sleeper), signal.SIGKILL)
    assert client.returncode == 3


def test_a_bare_script_takes_its_folder_along_but_nothing_hidden(recrash, cluster, write, tmp_path):
    write("lib/answer.py", "VALUE = 42")
    write("input.txt", "42")
    write(".env", "private")
    code = f"""
        import os, sys, answer
        assert int(open(sys.argv[1] if sys.argv[1:] else "input.txt").read()) == answer.VALUE
        assert not os.path.exists(".env") and not os.path.exists("results/recrash")
        assert not __file__.startswith({str(tmp_path)!r})
    """
    script = write("lib/main.py", code)
    document = recrash.json("run", script, "-n", 3, "--scheduler", cluster.address, code=0)
    assert document["repros"][0]["attempts"] == 3


def test_environments_are_built_on_the_workers_from_files_that_travel(
    recrash, cluster, repro, write, tmp_path
):
    wheel = make_wheel(tmp_path / "repros" / "wheels", "gadget", "1.0")
    write("repros/requirements.txt", f"./wheels/{wheel.name}")
    path = repro("built", "import gadget; 1 / 0", "requirements: requirements.txt")
    client = {"RECRASH_CACHE": str(tmp_path / "unused")}
    document = recrash.json("run", path, "-n", 2, "--scheduler", cluster.address, env=client)
    (signature,) = document["repros"][0]["signatures"]
    assert signature["crash"]["type"] == "ZeroDivisionError"
    assert "gadget" in recrash("show", signature["id"]).stdout
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_attempts_end_with_their_client(recrash, cluster, repro, ledger, wait_for, ending):
    path = repro("hangs", "import time; note(os.getpid()); time.sleep(600)")
    client = recrash.start("run", path, "-n", 2, "--scheduler", cluster.address)
    wait_for(lambda: len(ledger()) == 2)
    client.send_signal(ending)
    client.communicate(timeout=120)
    assert client.returncode == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: not any(psutil.pid_exists(int(pid)) for _, pid in ledger()))


@pytest.mark.parametrize("heir_is_there", [True, False])
def test_an_attempt_lost_with_its_worker_is_made_again_and_counted_once(
    recrash, start_cluster, repro, ledger, wait_for, heir_is_there
):
    cluster = start_cluster()
    doomed = cluster.add_worker("doomed", "--no-nanny")
    hang = "note(os.getpid())\nif os.environ['MACHINE'] == 'doomed': __import__('time').sleep(600)"
    client = recrash.start("run", repro("lost", hang), "-n", 12, "--scheduler", cluster.address)
    ((_, hung),) = wait_for(ledger)
    if heir_is_there:
        cluster.add_worker("heir", "--no-nanny")
    doomed.kill()
    if not heir_is_there:
        cluster.add_worker("heir", "--no-nanny")
    output, progress = client.communicate(timeout=120)
    assert client.returncode == 0, output + progress
    assert output.splitlines()[1].split()[1:3] == ["passed", "0/12"]
    assert Counter(machine for machine, _ in ledger()) == {"doomed": 1, "heir": 12}
    wait_for(lambda: not psutil.pid_exists(int(hung)))


def test_a_worker_with_another_recrash_is_named(recrash, start_cluster, repro, write):
    cluster = start_cluster()
    older = write("older.py", "import recrash.model.version as v; v.__version__ = '0.0.1'")
    cluster.add_worker("older", "--no-nanny", "--preload", older)
    done = recrash("run", repro("any", ""), "--scheduler", cluster.address)
    assert (done.returncode, "it has recrash 0.0.1" in done.stdout) == (3, True)


def test_a_cluster_with_no_worker_and_then_no_scheduler_is_an_error(
    recrash, start_cluster, repro, ledger, wait_for
):
    cluster = start_cluster()
    path = repro("waits", "import time; note(); time.sleep(600)")
    impatient = {"DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "200ms"}
    done = recrash("run", path, "--scheduler", cluster.address, env=impatient)
    assert done.returncode == 3
    assert f"dask worker {cluster.address}" in done.stdout

    cluster.add_worker("only", "--no-nanny")
    client = recrash.start("run", path, "--scheduler", cluster.address)
    wait_for(ledger)
    cluster.scheduler.kill()
    _, said = client.communicate(timeout=120)
    assert client.returncode == 3
    assert "was lost" in said
    assert "Traceback" not in said


def test_an_unreachable_scheduler_is_a_clear_error(recrash, repro, tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = recrash("run", repro("any", ""), "--scheduler", address)
    assert done.returncode == 3
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr
    assert len(done.stderr.splitlines()) == 2
    assert not (tmp_path / "results").exists()


def test_a_malformed_address_is_bad_usage(recrash, repro):
    done = recrash("run", repro("any", ""), "--scheduler", "not an address")
    assert (done.returncode, "tcp://HOST:8786" in done.stderr) == (2, True)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.slow
def test_tls_is_set_up_as_the_docs_say(recrash, start_cluster, repro, tmp_path, monkeypatch):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=recrash -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    pair = f"{{cert: {tmp_path}/cert.pem, key: {tmp_path}/key.pem}}"
    (tmp_path / "dask.yaml").write_text(f"""
        distributed:
          comm:
            require-encryption: true
            tls:
              ca-file: {tmp_path}/cert.pem
              scheduler: {pair}
              worker: {pair}
              client: {pair}
    """)
    settings = {"DASK_CONFIG": str(tmp_path / "dask.yaml")}
    monkeypatch.setenv("DASK_CONFIG", settings["DASK_CONFIG"])
    cluster = start_cluster("--protocol", "tls")
    cluster.add_worker("only", "--no-nanny")
    arguments = ("run", repro("any", ""), "-n", 2, "--scheduler", cluster.address)
    assert cluster.address.startswith("tls://")
    assert recrash(*arguments, env=settings).returncode == 0
    assert "cannot reach" in recrash(*arguments).stderr


def test_explain_finds_the_same_cause_and_sets_up_once(recrash, cluster, repro, ledger):
    setup = "setup: sh -c 'echo $MACHINE setup >> $LEDGER'"
    path = repro("order", "assert next(iter({'cat', 'dog'})) == 'cat'", setup)
    found = recrash.json("explain", path, "--budget", "10m", "--scheduler", cluster.address, code=0)
    assert [cause["factor"] for cause in found["causes"]] == ["hash_seed"]
    assert found["recipe"]["failures"] == found["recipe"]["attempts"]
    assert sorted(ledger()) == [["big", "setup"], ["small", "setup"]]


def test_compare_and_minimize_run_on_the_workers(recrash, cluster, write, tmp_path):
    on_cluster = ("--scheduler", cluster.address)
    write("before.py", "import os\nunused = 1\n{}[os.environ['MACHINE'] and 1]\nprint(unused)")
    write("after.py", "import os\nos.environ['MACHINE']")
    assert recrash.json("compare", "before.py", "after.py", *on_cluster)["answer"] == "better"
    assert recrash.json("minimize", "before.py", "-o", "small.py", *on_cluster)["confirmed"]
    assert "unused" not in (tmp_path / "small.py").read_text()


def test_bisect_sends_each_commit(recrash, cluster, write, tmp_path):
    def git(*words):
        who = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=0")
        return subprocess.check_output(["git", *who, *words], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    write("checks/check.py", "import lib, os\nassert lib.VERSION < 3, lib.__file__")
    commits = []
    for version in range(5):
        write("src/lib.py", f"VERSION = {version}")
        git("add", "src", "checks")
        git("commit", "-qm", str(version))
        commits.append(git("rev-parse", "HEAD"))
    ends = ("--good", commits[0], "--bad", commits[-1], "--scheduler", cluster.address)
    found = recrash.json("bisect", *ends, "check.py", cwd=tmp_path / "checks", code=0)
    assert found["culprit"] == commits[3]
    shown = recrash("show", found["signature"]["id"], cwd=tmp_path / "checks").stdout
    assert str(cluster.folder) in shown  # the worker's copy, and not the checkout here


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a second loopback address")
def test_an_attempt_that_must_be_alone_takes_one_machine(recrash, start_cluster, repro, ledger):
    cluster = start_cluster()
    cluster.add_worker("first", "--no-nanny", "--nthreads", "2")
    cluster.add_worker("second", "--no-nanny", "--nthreads", "2", "--host", "127.0.0.2")
    # None ends until both machines have begun one.
    code = """
import time
note("begins")
while len({line.split()[0] for line in open(os.environ["LEDGER"])}) < 2:
    time.sleep(0.01)
time.sleep(0.1)
note("ends")
"""
    path = repro("lone", code, "factors: {concurrency: alone}")
    recrash.json("run", path, "-n", 8, "--scheduler", cluster.address, code=0)
    for machine in ("first", "second"):
        events = [event for where, event in ledger() if where == machine]
        assert events == ["begins", "ends"] * (len(events) // 2)


def test_a_run_outlives_another_clients_restart(recrash, start_cluster, repro, ledger, wait_for):
    from distributed import Client

    cluster = start_cluster()
    cluster.add_worker("only")
    code = (
        "note()\nif len(open(os.environ['LEDGER']).readlines()) == 1: __import__('time').sleep(600)"
    )
    client = recrash.start("run", repro("any", code), "-n", 5, "--scheduler", cluster.address)
    wait_for(ledger)
    with Client(cluster.address, set_as_default=False) as other:
        other.restart()
    output, progress = client.communicate(timeout=120)
    assert output.splitlines()[1].split()[1:3] == ["passed", "0/5"], output + progress


def test_a_worker_with_other_source_of_the_same_version_is_named(
    recrash, start_cluster, repro, tmp_path
):
    other = shutil.copytree(Path(package.__file__).parent, tmp_path / "other/recrash")
    with open(other / "model/job.py", "a") as file:
        file.write("# another commit\n")
    cluster = start_cluster()
    cluster.add_worker("other", "--no-nanny", env={"PYTHONPATH": str(other.parent)})
    done = recrash("run", repro("any", ""), "--scheduler", cluster.address)
    assert (done.returncode, "it has recrash" in done.stdout) == (3, True)


def test_drafts_that_are_staged_do_not_pile_up_on_the_workers(
    recrash, cluster, write, ledger, tmp_path
):
    steps = "".join(f"rows.append({n})\n" for n in range(20))
    write("many.py", f"rows = []\n{steps}1 / (len(rows) - 20)")
    # Each draft's setup counts the parcels that its machine holds.
    count = f"ls -d $TMPDIR/recrash-*/*/stage/many.py | wc -l >> {tmp_path}/ledger"
    write("many.yaml", f"script: many.py\nsetup: '{count}'")
    recrash.json("minimize", "many.yaml", "-o", "small.py", "--scheduler", cluster.address, code=0)
    held = [int(count) for (count,) in ledger()]
    assert len(held) > 40 and 1 < max(held) < 16
