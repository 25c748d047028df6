"""Every command, in an interpreter without the modules and calls that Windows lacks."""

import json
import subprocess
import sys

from recrash.cli.root import COMMANDS

WITHOUT_POSIX = """
import json, os, pathlib, shutil, subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "pystack"]))
del os.fork, os.uname, os.getuid, os.killpg, os.setsid, os.WNOHANG
from click.testing import CliRunner
from recrash.cli.root import root
for line in sys.argv[1:]:
    print(json.dumps(CliRunner().invoke(root, line, catch_exceptions=False).output))
"""
SAYS = {
    "run a.py": "WSL",
    "explain a.py": "WSL",
    "compare a.py a.py": "WSL",
    "bisect --good a --bad b a.py": "WSL",
    "minimize a.py -o b.py": "WSL",
    "watch -- a": "WSL",
    "attach 1": "WSL",
    "replay 1": "WSL",
    "export": "WSL",
    "doctor": "WSL",
    "classify a.log": "never in this store",
    "init a.log -o bug": "KeyError",
    "report": "ZeroDivisionError",
    "show": "ZeroDivisionError",
    "history": "ZeroDivisionError",
    "acknowledge none": "no signature is called",
    "classify --stored": "Nothing to change",
    "schedule a.py": "recrash run",
    "prune": "Nothing is old enough",
    "schema": "properties",
}


def test_what_makes_attempts_points_to_wsl_and_the_rest_works(recrash, write):
    assert {line.split()[0] for line in SAYS} == set(COMMANDS)
    write("a.log", 'Traceback (most recent call last):\n  File "a", line 1, in f\nKeyError: 1')
    recrash("run", write("a.py", "1 / 0"), "-n", 1)
    env = recrash.env | {"RECRASH_PLATFORM": "windows", "RECRASH_CACHE": "none"}
    argv = [sys.executable, "-c", WITHOUT_POSIX, *SAYS]
    said = subprocess.check_output(argv, cwd=recrash.folder, env=env, text=True).splitlines()
    for (line, expected), output in zip(SAYS.items(), said, strict=True):
        assert expected in json.loads(output), line
