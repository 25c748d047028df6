"""Counts the causes that explain confirms for tests that nobody has found fault with.

    python benchmarks/sound_tests.py [--budget 30s] [SUITE…]

It draws three tests from each released suite, with a fixed seed, among those that pass by hand.
Each cause is printed in full: it is false unless it can be brought on without recrash.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile

from released_suites import SUITES, environment, install, pytest_arguments

TESTS_OF_A_SUITE = 3


def sound_tests(arguments, **where):
    done = subprocess.run(["pytest", "-rp", *arguments], **where)
    lines = (line for line in done.stdout.splitlines() if line.startswith("PASSED "))
    passed = sorted(line.removeprefix("PASSED ") for line in lines)
    return random.Random(0).sample(passed, TESTS_OF_A_SUITE)


def explanations(name, budget):
    top, project = install(name)
    env = environment(top, top / "venv")
    where = {"cwd": project, "env": env, "capture_output": True, "text": True}
    with pytest_arguments(name) as (arguments, server):
        options = [word for word in arguments if not (project / word).exists()]
        for test in sound_tests(arguments, **where):
            with tempfile.TemporaryDirectory() as store:
                command = [
                    sys.executable,
                    "-m",
                    "recrash",
                    "explain",
                    "--no-patch",
                    "--format",
                    "json",
                ]
                command += ["--budget", budget, "--results", store]
                command += ["--share", server] if server else []
                done = subprocess.run([*command, "--", "pytest", *options, test], input="", **where)
            yield test, json.loads(done.stdout) if done.stdout else done.stderr.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES)
    parser.add_argument("--budget", default="30s")
    asked = parser.parse_args()
    answered = with_causes = 0
    for name in asked.suites:
        for test, found in explanations(name, asked.budget):
            if isinstance(found, str):
                print(f"{name} {test}: no answer: {found}", flush=True)
                continue
            answered, with_causes = answered + 1, with_causes + bool(found["causes"])
            causes = "".join(f"\n  {json.dumps(cause)}" for cause in found["causes"])
            print(
                f"{name} {test}: {found['attempts']} attempts{causes or ', no cause'}", flush=True
            )
    print(f"| {answered} sound tests | no cause | {answered - with_causes} | |")


if __name__ == "__main__":
    main()
