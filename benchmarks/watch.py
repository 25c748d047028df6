"""`recrash watch` beside the bare command, for jobs of three kinds.

    python benchmarks/watch.py [ROUNDS]

Each job times its own work, so that the fixed cost of starting recrash is given apart.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from overhead import RECRASH, bare_environment, timed

JOBS = {
    "computing": "sum(n * n for n in range(60_000_000))",
    "printing 2 GB in lines": "for _ in range(2_000_000): print('x' * 999)",
    "handling 500,000 signals": "signal.signal(10, lambda *_: None)\n"
    "for _ in range(500_000): os.kill(os.getpid(), 10); sum(range(200))",
}
SCRIPT = """
import os, signal, time
began = time.monotonic()
{}
open("seconds", "w").write(str(time.monotonic() - began))
"""


def once(prefix, folder, env):
    cost = timed(f"{prefix} python job.py | cat", folder, env)
    own = float((folder / "seconds").read_text())
    return own, cost.wall - own, cost.mebibytes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        env = bare_environment(folder := Path(name))
        for job, code in JOBS.items():
            (folder / "job.py").write_text(SCRIPT.format(code))
            rounds = [
                (once("", folder, env), once(f"{RECRASH} watch --", folder, env))
                for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5)
            ]
            ratio = statistics.median(ours[0] / bare[0] for bare, ours in rounds)
            fixed = statistics.median(ours[1] - bare[1] for bare, ours in rounds)
            print(
                f"{job}: {rounds[0][0][0]:.1f} s bare; {ratio:.2f} times that, and {fixed:.2f} s",
                f"to start and end; {max(ours[2] for _, ours in rounds):.0f} MiB",
                flush=True,
            )
