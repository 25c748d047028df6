"""`recrash explain --test` on real tests that depend on order, checked with plain pytest.

python benchmarks/order/real_tests.py [PACKAGE...]

It runs other people's test suites, also outside recrash, so use a machine that you can spare.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from projects import project

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())


def plainly(folder, env, *words):
    """pytest's own line for each test that ran. What they write is undone."""
    with tempfile.TemporaryDirectory() as temporary:
        kept = shutil.copytree(folder, f"{temporary}/kept")
        done = subprocess.run(
            [*words, "-vv"],
            cwd=folder,
            env=env | {"HOME": temporary},
            capture_output=True,
            text=True,
        )
        shutil.rmtree(folder)
        shutil.move(kept, folder)
    return [line for line in done.stdout.splitlines() if line.endswith("%]")]


def is_borne_out(cause, folder, env):
    """Whether plain pytest shows the same, for the tests that it names."""
    if not cause["command"]:
        return False
    failing = plainly(folder, env, *shlex.split(cause["command"]))
    needed = [] if cause["kind"] == "victim" else cause["tests"]
    needed = cause["calming"]["setting"][:-1] if cause["kind"] == "twice" else needed
    passing = plainly(folder, env, "pytest", *needed, cause["test"])
    return bool(failing and passing) and " PASSED" not in failing[-1] and " PASSED" in passing[-1]


def explain(case, test, folder, env):
    with tempfile.TemporaryDirectory() as store:
        words = ["explain", "--format", "json", "--results", store, "--test", test]
        done = subprocess.run(
            [sys.executable, "-m", "recrash", *words, "--", "pytest", case["suite"]],
            cwd=folder,
            env=env,
            input="",
            capture_output=True,
            text=True,
        )
    return json.loads(done.stdout) if done.stdout else {"causes": [], "error": done.stderr}


def main(wanted):
    scores = []
    for case in CASES:
        if wanted and case["package"].partition("==")[0] not in wanted:
            continue
        folder, env = project(case["package"], case.get("with", ()))
        for test, kinds in case["tests"].items():
            found = explain(case, test, folder, env)
            causes = [cause for cause in found["causes"] if cause["kind"]]
            right = {cause["kind"] for cause in causes} >= set(kinds.split())
            right = right and all(is_borne_out(cause, folder, env) for cause in causes)
            has_leak = right and all(cause["leaked"] for cause in causes)
            scores.append((right, has_leak, bool(found.get("patch"))))
            took = f"{found.get('seconds')} s, of which {found.get('patch_seconds')} for a patch"
            print("right" if right else "WRONG", case["package"], test, f"({kinds}; {took})")
            for cause in causes:
                places = [f"{place['file']}:{place['line']}" for place in cause["places"]]
                print("   ", cause["kind"], cause["tests"], cause["leaked"], places, flush=True)
            for each in found.get("refused_patches", ()):
                print(f"    no patch to {each['kind']}: {each['reason']}")
            print(found.get("error") or (found.get("patch") or {}).get("diff", ""), end="")
    right, leaks, patches = map(sum, zip(*scores, strict=True))
    print(f"| {len(scores)} tests that depend on order | the kind and the tests | {right} | |")
    print(f"| the same | the leaked state | {leaks} | |")
    print(f"| the same | a proven patch | {patches} | |")


if __name__ == "__main__":
    main(sys.argv[1:])
