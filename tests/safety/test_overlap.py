"""A program that passes alone is not called flaky because attempts overlapped."""

import math
import socket

import pytest

from recrash.campaign.interference import Split
from recrash.executors.limits import cpu_quota

# Each holds its port until a second attempt has tried it, so that the first two always clash.
TAKES_A_PORT = """
import os, socket, time
def serve():
    server = socket.socket()
    try:
        server.bind(("127.0.0.1", {port}))
    except OSError:
        os.makedirs("signals/clashed", exist_ok=True)
        {on_clash}
    for _ in range(3000):
        if os.path.exists("signals/clashed"):
            break
        time.sleep(0.01)
    time.sleep(0.1)
serve()
"""


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_scratch_file_and_a_database_are_each_slots_own(machine):
    machine.write("job.py", """
        import os, sqlite3, time
        open("out.json", "w").write(str(os.getpid()))
        database = sqlite3.connect("state.db", timeout=0)
        database.execute("begin exclusive")
        time.sleep(0.02)
        assert open("out.json").read() == str(os.getpid())
        os.remove("out.json")
    """)  # fmt: skip
    repro = machine.run("job.py", "-n", 20, "-j", 4, code=0)
    assert (repro["attempts"], repro["overlap"]) == (20, None)


def test_a_fixed_port_is_reported_apart(machine, port):
    machine.write("signals/keep")
    machine.write("job.py", TAKES_A_PORT.format(port=port, on_clash="raise"))
    repro = machine.run("job.py", "-n", 12, "-j", 2, "--share", "signals", code=0)
    assert (repro["verdict"], repro["attempts"], repro["change"]) == ("passed", 12, None)
    (signature,) = repro["overlap"]["signatures"]
    assert "already in use" in signature["crash"]["message"]
    assert any("only when attempts overlapped" in note for note in repro["notes"])
    assert "already in use" in machine("show", signature["id"]).stdout


@pytest.mark.parametrize("flags", [("-n", 2), ("--until-fail", "-n", 3), ()])
def test_a_clash_in_words_that_give_no_hint_is_found_by_lone_attempts(recrash, write, port, flags):
    recrash.share(write("signals/keep", "").parent)
    code = TAKES_A_PORT.format(port=port, on_clash="raise SystemExit(7) from None")
    write("job.py", code.replace("time.sleep(0.1)", "pass") if flags else code)
    (repro,) = recrash.json("run", "job.py", "-j", 2, *flags)["repros"]
    assert (repro["verdict"], repro["overlap"]["signatures"][0]["crash"]["exit_code"]) == (
        "passed",
        7,
    )


def test_a_kill_that_needs_company_is_not_called_failing(recrash, write):
    """As when two attempts together pass a container's or a GPU's memory."""
    recrash.share(write("running/keep", "").parent)
    recrash.share(write("signals/keep", "").parent)
    write("job.py", """
        import os, time
        os.mkdir(mine := f"running/{os.getpid()}")
        while len(os.listdir("running")) < 3 and len(os.listdir("signals")) < 3: time.sleep(0.01)
        crowded = len(os.listdir("signals")) < 3
        os.mkdir(f"signals/{os.getpid()}")
        crowded and os.kill(os.getpid(), 9)
    """)  # fmt: skip
    (repro,) = recrash.json("run", "job.py", "-n", 4, "-j", 2, code=0)["repros"]
    assert repro["overlap"]["signatures"][0]["crash"]["signal"] == "SIGKILL"


def test_a_real_flake_goes_on_in_parallel_once_it_has_failed_alone(recrash, write):
    recrash.share(write("count", ""))
    write(
        "job.py",
        "count = open('count', 'a'); print(file=count, flush=True); assert count.tell() % 2",
    )
    (repro,) = recrash.json("run", "job.py", "-n", 30, "-j", 2, code=1)["repros"]
    assert (repro["attempts"], repro["failures"], repro["overlap"], repro["notes"]) == (
        30,
        15,
        None,
        [],
    )
    # Not the last, which has no company if the two before it end together.
    assert recrash.json("show", 29)["attempt"]["overlapped"]


def test_compare_does_not_count_the_clash(recrash, write, port):
    recrash.share(write("signals/keep", "").parent)
    for name in ("a.py", "b.py"):
        write(name, TAKES_A_PORT.format(port=port, on_clash="raise"))
    found = recrash.json("compare", "a.py", "b.py", "-n", 4, "-j", 2, code=0)
    assert (found["a"]["failures"], found["b"]["failures"], found["attempts"]) == (0, 0, 8)
    assert "overlapped" in found["notes"][0]


def test_the_chance_is_fishers():
    split = Split(exposed=8, unexposed=12)
    split.failures["id"] = 3
    assert split.chance("id") == pytest.approx(math.comb(8, 3) / math.comb(20, 3))


@pytest.mark.parametrize(
    ("memberships", "files", "quota"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000\n", "a/cpu.max": "50000 100000\n"}, 0.5),
        ("0::/", {"cpu.max": "max 100000\n"}, math.inf),
        ("2:cpu,cpuacct:/docker/1", {"cpu,cpuacct/cpu.cfs_quota_us": "300000\n"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n"}, math.inf),
    ],
)
def test_a_containers_cpu_quota_is_read(write, tmp_path, memberships, files, quota):
    for name, text in files.items():
        write(name, text).with_name("cpu.cfs_period_us").write_text("100000\n")
    assert cpu_quota(memberships, tmp_path) == quota
