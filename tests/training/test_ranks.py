import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from recrash.jobs.explain.strategies.rank_branches import Step, parting_of
from recrash.model.attempt import Place
from recrash.model.crash import Crash, Kind, PythonFrame, Rank
from recrash.report.ranks import waits_summary
from recrash.signature import Signer
from recrash.store.migrations.launchers import outlines_of

TORCHRUN = ("torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2")
# Rank 1 leaves the group and lingers, so rank 0 is the first to print an error and to exit.
LINGERS = """
    import os, time, torch, torch.distributed as dist

    def step(rank):
        labels = torch.zeros(3, dtype=torch.int64)
        if rank == 1:
            raise LookupError("the shard has no labels")
        dist.all_reduce(labels)

    def train(rank, /, **group):
        dist.init_process_group("gloo", **group)
        try:
            dist.barrier()
            step(rank)
        finally:
            dist.destroy_process_group()
            time.sleep(600 * rank)

    def spawned(rank):
        train(rank, init_method=f"file://{os.getcwd()}/group", rank=rank, world_size=2)

    if __name__ == "__main__":
        if "RANK" in os.environ:
            assert "RECRASH_RANKS" not in os.environ and "helper" not in os.getenv("PYTHONPATH", "")
            train(int(os.environ["RANK"]))
        else:
            torch.multiprocessing.spawn(spawned, nprocs=2)
"""


def states(crash):
    return [(rank["rank"], rank["state"]) for rank in crash["ranks"]]


@pytest.mark.pytorch
def test_the_crash_is_the_first_ranks_under_torchrun_and_spawn(recrash, crash_of, write):
    write("train.py", LINGERS)
    launched = crash_of("--locals", "--", *TORCHRUN, "train.py")
    assert launched["title"] == "LookupError in step"
    assert states(launched["crash"]) == [(0, "lost a peer"), (1, "failed first")]
    assert launched["crash"]["ranks"][1]["place"]["function"] == "step"
    shown = recrash("show").stdout
    assert "attempt 1: torchrun train.py," in shown
    assert "labels = <Tensor (3,) torch.int64 on cpu>" in shown
    assert "torchelastic_" not in shown.partition("writes that")[2]

    spawned = crash_of("train.py")
    assert spawned["id"] == launched["id"]
    assert states(spawned["crash"]) == states(launched["crash"])


CLUSTER = """
    import json, os, subprocess, sys
    def start(rank):
        task = {"type": "worker" if rank else "chief", "index": 0}
        config = json.dumps({"cluster": {"worker": ["b:1"], "chief": ["a:1"]}, "task": task})
        env = {
            "tf": {"TF_CONFIG": config},
            "mpi": {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2"},
        }[sys.argv[1]]
        return subprocess.call([sys.executable, "task.py", str(rank)], env=os.environ | env)
    sys.exit(max(start(1), start(0)))
"""
TASK = """
    import os, sys
    def read_shard():
        {}
    if sys.argv[1] == "1":
        read_shard()
    raise ConnectionError("Connection reset by peer")
"""


@pytest.mark.parametrize(
    ("kind", "fault", "title"),
    [
        ("tf", "raise KeyError('label')", "KeyError in read_shard"),
        ("mpi", "os._exit(3)", "Exit code 3"),
        ("mpi", "os.kill(os.getpid(), 9)", "SIGKILL in read_shard"),
        ("tf", "os.abort()", "SIGABRT in read_shard"),
    ],
)
def test_ranks_are_known_by_their_variables_alone(crash_of, write, kind, fault, title):
    write("cluster.py", CLUSTER)
    write("task.py", TASK.format(fault))
    found = crash_of("cluster.py", "--", kind)
    assert found["title"] == title
    assert states(found["crash"])[-1] == (1, "failed first")


def test_a_job_that_gets_over_a_ranks_failure_passes(recrash, write):
    write("cluster.py", CLUSTER.replace("sys.exit(", "print("))
    write("task.py", TASK.format("raise KeyError('label')"))
    recrash.json("run", "-n", 1, "cluster.py", "--", "tf", code=0)


@pytest.mark.pytorch
def test_attach_shows_where_each_rank_waits(recrash, write, tmp_path):
    script = """
        import time, torch, torch.distributed as dist
        def train(rank):
            dist.init_process_group("gloo", "file://{}/group", rank=rank, world_size=3)
            if rank == 1:
                time.sleep(600)
            dist.all_reduce(torch.ones(1))
        torch.multiprocessing.start_processes(train, nprocs=3, start_method="fork")
    """
    command = [sys.executable, write("train.py", script.format(tmp_path))]
    expected = [(0, "waiting in all_reduce"), (1, "in its own code"), (2, "waiting in all_reduce")]
    with subprocess.Popen(command, env=recrash.env, start_new_session=True) as job:
        try:
            deadline, seen = time.monotonic() + 120, {"ranks": []}
            while states(seen) != expected and time.monotonic() < deadline:
                seen = json.loads(recrash("attach", "--format", "json", job.pid).stdout)
            assert states(seen) == expected
            lines = recrash("attach", job.pid).stdout.splitlines()
        finally:
            os.killpg(job.pid, signal.SIGKILL)
    assert lines[1].split() == [
        "0,",
        "2",
        "waiting",
        "in",
        "all_reduce",
        "train.py:6",
        "in",
        "train",
    ]
    assert lines[3] == "Rank 1 is the odd one: not in a collective."
    assert not any("futex" in line for line in lines)


def test_a_hung_run_begins_with_its_ranks(recrash, write):
    write("wait.sh", "sleep 600")
    launcher = "for n in 0 1 2; do RANK=$n WORLD_SIZE=3 sh wait.sh & done; wait"
    lines = recrash("run", "-n", 1, "--timeout", 2, "--", "sh", "-c", launcher).stdout.splitlines()
    assert lines[0].endswith(" hung:")
    assert lines[2].startswith("0-2 ")


def test_a_launchers_history_is_not_named_with_its_secret(recrash, write, tmp_path):
    write("mpirun", "#!/bin/sh").chmod(0o755)
    recrash.json("run", "-n", 1, "--", "./mpirun", "a.py", "--token", "hf_Zx81kQm29vLp77Tt", code=0)
    assert b"hf_Zx81" not in (tmp_path / "results/recrash/recrash.db").read_bytes()


def test_sixty_four_ranks_read_as_two():
    usual = Rank(0, 0, "waiting in all_reduce", PythonFrame("f", "a.py", 3), "all_reduce", 25)
    ranks = [replace(usual, rank=n, pid=n, collectives=25 - (n == 17)) for n in range(64)]
    _, most, one, odd = waits_summary(ranks).splitlines()
    assert most.startswith("0-16, 18-63 ") and one.startswith("17 ")
    assert odd == "Rank 17 is the odd one: behind, with 24 collectives against 25."
    assert "No rank stands out" in waits_summary(ranks[:4])


@pytest.mark.pytorch
def test_a_loaders_worker_has_one_signature_wherever_it_is_killed(recrash, crash_of, write):
    script = """
        import os, sys, torch
        def decode(): os.kill(os.getpid(), 9)
        def resize(): os.kill(os.getpid(), 9)
        class Rows(torch.utils.data.Dataset):
            def __len__(self): return 1
            def __getitem__(self, at): return globals()[sys.argv[1]]()
        list(torch.utils.data.DataLoader(Rows(), num_workers=1))
    """
    write("load.py", script)
    one, other = (crash_of("load.py", "--", where) for where in ("decode", "resize"))
    assert (one["id"], one["title"]) == (other["id"], "SIGKILL of a loader's worker")
    assert one["crash"]["python_stack"][0]["function"] == "decode"


def test_a_parents_error_comes_after_its_workers_death(crash_of, write):
    script = """
        import os
        if not os.fork():
            os.abort()
        os.wait()
        raise RuntimeError("a worker is gone")
    """
    notes = crash_of(write("parent.py", script))["crash"]["notes"]
    assert not any(note.startswith("before that") for note in notes)


@pytest.mark.pytorch
def test_explain_names_the_jump_that_skips_a_collective_and_the_rows_behind_it(recrash, write):
    script = """
        import os, torch, torch.distributed as dist
        group = f"file://{os.getcwd()}/{os.getpid()}"
        def train(rank):
            dist.init_process_group("gloo", group, rank=rank, world_size=2)
            data = [{"label": -1 if row in (9, 11) else row} for row in range(16)]
            loader = torch.utils.data.DataLoader(data, 2, sampler=range(rank, 16, 2))
            for step, batch in enumerate(loader):
                if rank == 0:
                    print(step)
                if (batch["label"] < 0).all():
                    continue  # this
                dist.all_reduce(torch.ones(1))
        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
    """
    flags = ("--factor", "ranks", "--budget", "10m")
    (cause,) = recrash.json("explain", "--no-patch", write("job.py", script), *flags, code=0)[
        "causes"
    ]
    assert [place["line"] for place in cause["places"]] == [11, 10]
    assert cause["evidence"].partition("At that visit, ")[2].split("; ") == [
        "rank 0 had batch['label'] = [8, 10], step = 2, rows [8, 10] last from its DataLoader",
        "rank 1 had batch['label'] = [-1, -1], step = 2, rows [9, 11] last from its DataLoader",
    ]


def trace(text):
    """Line numbers, with + for a collective and > before a line of a function that is called."""
    steps, collectives = [], 0
    for word in text.split():
        collectives += word == "+"
        if word != "+":
            place = Place("a.py", int(word.lstrip(">")), None)
            steps.append(Step(1 + word.count(">"), place, collectives))
    return steps


@pytest.mark.parametrize(
    ("one", "other", "line"),
    [
        ("1 2 4 + 1 2 4 + 1 9", "1 2 3 1 2 4 + 1 9", 2),  # a skipped step
        ("1 2 + 1 2", "1 2 + 1 9", 1),  # one batch more
        ("1 2 3 4 + 1 2 4 5 >8", "1 2 4 + 1 2 4 6", 4),  # after a harmless branch
        ("1 2 + 5", "1 4 + 5", None),  # one sends what the other receives
        ("1 >7 >8 >7 >9 2 + 3", "1 >7 >9 2 + 3", None),  # a longer loop without collectives
    ],
)
def test_only_a_branch_that_changes_the_collectives_parts_the_ranks(one, other, line):
    found = parting_of(trace(one), trace(other))
    assert (found and found.branch.place.line) == line


def test_a_launchers_old_record_fits_its_ranks_crash():
    output = (
        "[rank1]: Traceback (most recent call last):\n"
        '[rank1]:   File "/job/train.py", line 6, in step\n'
        "[rank1]: LookupError: the shard has no labels\n"
    )
    old = Crash(Kind.EXCEPTION, "errors.ChildFailedError", "train.py FAILED", exit_code=1)
    stack = (PythonFrame("step", "/job/train.py", 6),)
    now = replace(old, type="LookupError", message="the shard has no labels", python_stack=stack)
    assert any(Signer().fits(outline, now) for outline in outlines_of(old, output))
    assert outlines_of(now, output) == []
