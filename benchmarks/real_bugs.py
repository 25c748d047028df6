"""Runs the benchmarks on bugs that are not ours, and prints their scores as one table.

    python benchmarks/real_bugs.py [order|unordered|places|ghosts|corruption...]

Each benchmark's own lines go to standard error. See order/real_tests.py for what that one runs.
"""

import subprocess
import sys
from pathlib import Path

from tabulate import tabulate

SCRIPTS = {
    "order": "order/real_tests.py",
    "unordered": "order/unordered_tests.py",
    "places": "places.py",
    "ghosts": "ghosts.py",
    "corruption": "corruption.py",
}


def rows_of(script):
    """A benchmark ends with lines such as `| bugs | what counts as right | score | peer |`."""
    command = [sys.executable, "-u", Path(__file__).parent / script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            sys.stderr.write(line)
            if line.startswith("|"):
                yield [cell.strip() for cell in line.split("|")[1:-1]]
    if process.returncode:
        sys.exit(f"{script} failed")


if __name__ == "__main__":
    rows = [row for name in sys.argv[1:] or SCRIPTS for row in rows_of(SCRIPTS[name])]
    print(tabulate(rows, ("bugs", "right means", "today", "a peer"), tablefmt="github"))
