"""Hooks reach every process, and modules that were loaded before them."""

DRAWS = """
import multiprocessing, random, subprocess, sys
def draw(): print(random.random(), random.Random().random(), flush=True)
if __name__ == "__main__":
    draw()
    for method in ("fork", "fork", "spawn", "spawn"):
        worker = multiprocessing.get_context(method).Process(target=draw)
        worker.start(); worker.join()
    subprocess.run([sys.executable, "-c", "import random; print(random.random())"])
    random.seed()
    draw()
"""


def test_each_process_has_its_own_repeatable_stream(attempt, python):
    first, again, other = (
        attempt(DRAWS, python=python, surroundings={"hooks": {"random_seed": seed}}).output.split()
        for seed in (1, 1, 2)
    )
    assert first == again
    assert len({*first, *other}) == 26


def test_a_listings_order_reaches_a_pathlib_that_was_loaded_first(attempt, python, write, tmp_path):
    write("site/sitecustomize.py", "import pathlib, glob")
    for name in "abcdef":
        write(f"data/{name}", "")
    code = f"""
    import pathlib
    data = pathlib.Path({str(tmp_path / "data")!r})
    print(*("".join(p.name for p in found) for found in (data.iterdir(), data.glob("*"))))
    """
    hooks = {"hooks": {"listing_order": "reversed"}}
    done = attempt(
        code, python=python, env={"PYTHONPATH": str(tmp_path / "site")}, surroundings=hooks
    )
    assert done.output == "fedcba fedcba\n"
