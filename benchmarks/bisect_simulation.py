"""How often the bisection is right, in how many attempts, and whether its probability is true.

python benchmarks/bisect_simulation.py [SEARCHES]
"""

import random
import statistics
import sys

from tabulate import tabulate

from recrash.jobs.bisect.policy import CERTAINTY, Assessment, Standing
from recrash.jobs.bisect.search import MOST_ATTEMPTS

# The good side's rate, the bad side's, attempts at once, and a build's cost in attempts.
CASES = (
    (0, 1, 1, 0),
    (0, 0.3, 1, 0),
    (0, 0.3, 8, 0),
    (0, 0.3, 1, 20),
    (0, 0.1, 1, 0),
    (0.05, 0.5, 1, 0),
    (0.05, 0.3, 1, 0),
    (0.3, 0.3, 1, 0),
)


def search(rates, draw, jobs=1, build_cost=0, most=MOST_ATTEMPTS):
    """Opens as the command does: the bad end until it fails, then the good end once."""
    standings = [Standing()] * len(rates)

    def attempt(place):
        failures, attempts = standings[place].counts
        failed = draw.random() < rates[place]
        standings[place] = Standing((failures + failed, attempts + 1), built=True)

    while not standings[-1].counts[0]:
        attempt(0 if standings[-1].counts[1] > 5 * standings[0].counts[1] + 4 else -1)
    if not standings[0].built:
        attempt(0)
    while True:
        assessment = Assessment(standings)
        answer, made = assessment.likeliest(), sum(each.counts[1] for each in standings)
        is_sure = answer.probability >= CERTAINTY
        place = (
            assessment.undersampled_index(answer) if is_sure else assessment.next_place(build_cost)
        )
        if place is None or made >= most:
            return answer, made, sum(each.built for each in standings)
        for _ in range(assessment.batch(jobs)):
            attempt(place)


def measure(low, high, jobs, build_cost, searches, commits=64):
    draw = random.Random(0)
    right, stated, attempts, builds = [], [], [], []
    for _ in range(searches):
        step = draw.randrange(commits)
        rates = [low] * (step + 1) + [high] * (commits - step)
        answer, made, built = search(rates, draw, jobs, build_cost)
        right.append(list(answer.steps) == ([step] if low != high else []))
        stated.append(answer.probability)
        attempts.append(made)
        builds.append(built)
    return (
        *(f"{low:.0%}", f"{high:.0%}", jobs, build_cost),
        *(f"{statistics.mean(values):.1%}" for values in (right, stated)),
        *(statistics.median(attempts), max(attempts), statistics.median(builds)),
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    headers = ("good", "bad", "jobs", "build", "right", "stated", "median", "most", "builds")
    print(tabulate([measure(*case, count) for case in CASES], headers, tablefmt="github"))
