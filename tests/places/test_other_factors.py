"""The one draw, set, listing, clock reading or `open` that matters. Each script marks it."""

import datetime

import pytest

DRAWS = """
    import random
    {}
    noise = rng.random(), random.random()
    size = {}  # here
    for _ in range(50):
        noise = random.gauss(0, 1), rng.random()
    print(1 / int(size))
"""
FIRST_USE = """
    import random
    size = random.Random().randrange(3)  # here
    print(1 / size)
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
        (DRAWS.format("rng = random.Random()", "random.randrange(3)"), "random_seed", "size = 0"),
        (
            DRAWS.format("import numpy; rng = numpy.random.default_rng()", "rng.integers(3)"),
            "random_seed",
            "0",
        ),
        (FIRST_USE, "random_seed", "0"),
        (SETS % "next(iter(names))", "hash_seed", "['dog', "),
        (SETS % "type('Names', (set,), {})(names).pop()", "hash_seed", "['dog', "),
        (LISTINGS, "listing_order", "'c', "),
        (OPENS, "locale", "ANSI"),
    ],
    ids=["random", "numpy", "first use", "iterated set", "popped set", "listing", "open"],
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


def test_a_warning_before_a_nan_and_a_fork_among_threads_are_pointed_at(recrash, write):
    source = """
        import os, threading, time
        threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
        if not os.fork():
            os._exit(0)
        import numpy
        raise ValueError(f"the loss is {numpy.log(-1.0)}")
    """
    write("job.py", source)
    notes = " ".join(
        recrash.json("explain", "--no-patch", "job.py", "-n", 2, "--factor", "leak", code=0)[
            "notes"
        ]
    )
    assert "It forks at job.py:3 while other threads run" in notes
    assert "job.py:6: invalid value encountered in log" in notes


def test_a_date_that_a_test_reads_as_it_is_collected_is_found(recrash, write):
    source = """
        import datetime
        DAY = datetime.date.today().day  # here
        def test_it():
            assert DAY != {}
    """
    write("test_it.py", source.format(29 if datetime.date.today().day == 31 else 31))
    found = recrash.json(
        "explain", "--no-patch", "--factor", "clock", "--budget", "3m", "--", "pytest", code=0
    )
    assert found["causes"][0]["places"][0]["source"].endswith("# here")
