"""`recrash explain --test` on real flaky tests that do not depend on order.

python benchmarks/order/unordered_tests.py [PACKAGE...]
"""

import re
import sys
from pathlib import Path

import yaml
from projects import project
from real_tests import explain

CASES = yaml.safe_load(Path(__file__).with_name("unordered_cases.yaml").read_text())
FACTORS = {
    "draw": ("random_seed",),
    "timing": ("clock_delay", "cpu_load", "pause"),
    "hash order": ("hash_seed",),
    "date": ("clock",),
    "time zone": ("timezone",),
    "listing order": ("listing_order",),
    "race": ("pause", "thread_switching"),
}


def score(case):
    """Whether the first cause is of the right kind, and has a right line first or second."""
    folder, env = project(case["package"], case.get("with", ()))
    found = explain({"suite": case["test"].partition("::")[0]}, case["test"], folder, env)
    cause = next(iter(found["causes"]), {"factor": None, "places": []})
    is_right = cause["factor"] in FACTORS[case["kind"]]
    sources = [place["source"] or "" for place in cause["places"][:2]]
    has_line = is_right and any(re.search(case["line"], source) for source in sources)
    took = f"{found.get('attempts')} attempts, {found.get('seconds')} s"
    verdict = "line " if has_line else "cause" if is_right else "WRONG"
    print(verdict, case["package"], f"({case['kind']}; {took})", cause["factor"], sources)
    print(found.get("error", ""), end="", flush=True)
    return is_right, has_line


def main(wanted):
    cases = [c for c in CASES if not wanted or c["package"].partition("==")[0] in wanted]
    causes, lines = map(sum, zip(*map(score, cases), strict=True))
    print(f"| {len(cases)} flaky tests that do not | the kind of cause | {causes} | |")
    print(f"| the same | the line, first or second | {lines} | |")


if __name__ == "__main__":
    main(sys.argv[1:])
