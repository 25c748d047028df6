"""Scores the access that `recrash explain` names in native code, beside valgrind's.

python benchmarks/corruption.py [NAME...]

It needs gcc, g++ and valgrind. Each case is explained once with a budget of 90 s.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import yaml
from uv import find_uv_bin

from places import recrash

HERE = Path(__file__).parent
PLANTED = """
import json, {module}
for step in range(60):
    {module}.{name}(8)
    json.loads(json.dumps({{str(n): [n] * 9 for n in range(step)}}))
"""


def build(folder):
    """Each extension, optimised and with debug information."""
    shutil.copytree(HERE / "native", folder, dirs_exist_ok=True)
    cython = [find_uv_bin(), "tool", "run", "-q", "cython", "--line-directives", "in_cython.pyx"]
    subprocess.run(cython, cwd=folder, check=True)
    for compiler, source in (("cc", "in_c.c"), ("c++", "in_cpp.cpp"), ("cc", "in_cython.c")):
        flags = ["-w", "-g", "-O1", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
        output = Path(source).with_suffix(".so")
        subprocess.run([compiler, *flags, source, "-o", output], cwd=folder, check=True)


def cases():
    for source in sorted((HERE / "native").iterdir()):
        for line, text in enumerate(source.read_text().splitlines(), 1):
            if mark := re.search(r"\S +(?:/\*|#) (\w+)(?: \*/)?$", text):
                code = PLANTED.format(module=source.stem, name=mark[1])
                yield {"name": mark[1], "code": code, "place": rf"{source.name}:{line}\b"}
    yield {"name": "healthy", "code": PLANTED.format(module="in_c", name="healthy")}
    yield from yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())


def score(case, folder):
    script = f"{case['name']}_job.py"
    Path(folder, script).write_text(case["code"])
    repro = {key: case[key] for key in ("python", "packages") if key in case}
    Path(folder, "job.yaml").write_text(yaml.safe_dump({"script": script, "cwd": ".", **repro}))
    store = ("--results", case["name"])
    (plain,) = recrash(folder, "run", "job.yaml", "-n", 1, "--results", "only-to-build")["repros"]
    budget = "90s" if "place" in case or case["name"] == "tensorflow" else "15s"
    found = recrash(folder, "explain", "job.yaml", "--budget", budget, *store)
    places = [
        f"{p['file']}:{p['line']} {p['function']}" for c in found["causes"] for p in c["places"]
    ]
    is_right = (
        bool(re.search(case["place"], "".join(places[:1]))) if "place" in case else not places
    )
    meanings = [cause["meaning"] for cause in found["causes"]]
    print(f"{'ok  ' if is_right else 'MISS'} {case['name']:22} {found['seconds']:3.0f} s", end=" ")
    print(meanings, [os.path.basename(place) for place in places[:1]], flush=True)
    theirs = "place" in case and valgrind(plain["environment"]["python"], script, case, folder)
    return is_right, theirs


def valgrind(python, script, case, folder):
    """Whether one of its first three invalid accesses names the place in its top four frames."""
    command = ["valgrind", "-q", "--undef-value-errors=no", "--num-callers=4", python, script]
    env, began = {**os.environ, "PYTHONMALLOC": "malloc"}, time.monotonic()
    said = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stderr
    reports = re.findall(r"Invalid .*\n((?:==\d+== +(?:at|by) .*\n)+)", said)
    own = [report for report in reports if "dl-load.c" not in report][:3]
    is_right = any(re.search(case["place"], report) for report in own)
    print(f"     valgrind: {'ok' if is_right else 'MISS'} in {time.monotonic() - began:.0f} s")
    return is_right


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        build(folder)
        chosen = [case for case in cases() if case["name"] in sys.argv or not sys.argv[1:]]
        scores = [("place" in case, *score(case, folder)) for case in chosen]
    bugs, controls = ([each for each in scores if each[0] is kind] for kind in (True, False))
    ours, theirs = (sum(each[column] for each in bugs) for column in (1, 2))
    print(f"| {len(bugs)} memory faults | the line or function | {ours} | valgrind: {theirs} |")
    print(f"controls with no cause: {sum(each[1] for each in controls)} of {len(controls)}")
