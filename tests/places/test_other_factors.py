"""The one draw, set, listing, clock reading or `open` that matters. Each script marks it."""

import pytest

DRAWS = """
    import random
    import numpy as np
    rng = np.random.default_rng()
    noise = np.random.rand(3), random.random()
    size = {}  # here
    for _ in range(50):
        noise = random.gauss(0, 1), rng.normal()
    print(1 / int(size))
"""
SETS = """
    names = {"cat", "dog", "eel"}
    for name in names:
        print(name)
    first = %s  # here
    total = sum([len(name) for name in names])
    assert first != "dog"
"""
LISTINGS = """
    import glob, os, tempfile
    os.chdir(tempfile.mkdtemp())
    for name in "abc":
        open(name, "w").close()
    count = len(os.listdir())
    newest = glob.glob("*")[-1]  # here
    assert newest == "c"
"""
OPENS = """
    import os, tempfile
    os.chdir(tempfile.mkdtemp())
    open("log", "w").write("started")
    file = open("names", "w")  # here
    file.write("Zo\\xeb")
"""
DATES = """
    import datetime, time
    started = time.time()
    today = datetime.date.today()  # here
    print(time.strftime("%%H:%%M"))
    %s
"""


@pytest.mark.parametrize(
    ("source", "factor", "value"),
    [
        (DRAWS.format("random.randrange(3)"), "random_seed", "size = 0"),
        (DRAWS.format("rng.integers(3)"), "random_seed", "0"),
        (SETS % "next(iter(names))", "hash_seed", "['dog', "),
        (SETS % "set(names).pop()", "hash_seed", "['dog', "),
        (LISTINGS, "listing_order", "'c', "),
        (OPENS, "locale", "ANSI"),
    ],
    ids=["random", "numpy", "iterated set", "popped set", "listing", "open"],
)
def test_the_line_that_matters_is_named_with_its_value(explained, source, factor, value):
    cause = explained(source, factor)
    assert ["# here" in place["source"] for place in cause["places"]] == [True]
    assert value in cause["values"][0]


@pytest.mark.parametrize(
    ("check", "condition"),
    [
        ("today.replace(year=2025, month=2)", "on the 29th to 31st ("),
        (
            "assert (today.month, today.day + today.year % 4 * 50) != (2, 28)",
            "28 February of a leap",
        ),
    ],
)
def test_a_date_is_answered_with_its_condition(explained, check, condition):
    cause = explained(DATES % check, "clock")
    assert condition in cause["condition"]
    assert ["# here" in place["source"] for place in cause["places"]] == [True]


def test_a_warning_before_a_nan_is_pointed_at(explained):
    source = """
        import random
        import numpy as np
        loss = np.log(np.array(random.choice([-1.0, 1.0])))
        assert loss == loss, f"the loss is {loss}"
    """
    (note,) = explained(source, "random_seed")["notes"]
    assert "bug.py:3: invalid value encountered in log" in note


def test_a_fork_among_threads_is_pointed_at(recrash, write):
    source = """
        import os, threading, time
        threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
        if not os.fork():
            os._exit(0)
        raise KeyError
    """
    write("forks.py", source)
    notes = recrash.json("explain", "forks.py", "--budget", 8, code=0)["notes"]
    assert "It forks at forks.py:3 while other threads run" in " ".join(notes)
