import os
import subprocess
import sys

import pytest

import machines
from recrash.model.errors import BadInput
from recrash.workspace.data_parts import rows_of

LOADER = """
    import glob, json
    for text in [open(path).read() for path in glob.glob("data/*/*")]:
        json.loads(text)
"""
LISTED = "import json\nfor name in open('names.txt').read().split():\n    json.load(open(name))"
SAMPLED = """
    import glob, json, random
    for path in random.sample(glob.glob("data/*/*"), 24):
        json.load(open(path))
"""
TABLE = """
    import csv
    for row in csv.DictReader(open("prices.csv", newline="")):
        float(row["price"])
"""


def tree(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def data(write, tmp_path):
    names = [f"data/{n % 2}/{n}.json" for n in range(40)]
    for name in names:
        write(name, "{" if name.endswith("/23.json") else "{}")
    write("names.txt", "\n".join(names) + "\n")
    before = tree(tmp_path / "data")
    yield
    assert tree(tmp_path / "data") == before


@pytest.fixture
def prices(tmp_path):
    rows = (f'{n},"two\nlines",{"n/a" if n == 700 else n}\r\n' for n in range(1000))
    (tmp_path / "prices.csv").write_text("id,note,price\r\n" + "".join(rows), newline="")


@pytest.mark.parametrize(
    ("source", "target", "traits"),
    [
        (LOADER, "job.py", ()),
        (LOADER, "job.py", ("no-namespaces",)),
        (LOADER, "job.yaml", ()),
        (LISTED, "job.py", ()),
    ],
    ids=["overlay", "copy", "scratch folder", "listed"],
)
def test_explain_names_the_bad_file(recrash, write, data, source, target, traits):
    if traits:
        recrash.argv = (sys.executable, machines.__file__, *traits, "--", *recrash.argv)
    write("job.py", source)
    write("job.yaml", "script: job.py\nfiles: [data]")
    found = recrash.json("explain", "--no-patch", target, "-n", 4, "--budget", "5m", code=0)
    (cause,) = found["causes"]
    assert (cause["factor"], [p["file"] for p in cause["places"]]) == ("input", ["data/1/23.json"])


def test_explain_names_the_bad_file_of_a_job_that_draws_a_sample(recrash, write, data):
    found = recrash.json(
        "explain", "--no-patch", write("job.py", SAMPLED), "-n", 30, "--budget", "5m", code=0
    )
    assert [p["file"] for p in found["causes"][0]["places"]] == ["data/1/23.json"]


def test_explain_names_the_bad_row_by_its_line(recrash, write, prices):
    found = recrash.json(
        "explain", "--no-patch", write("job.py", TABLE), "-n", 4, "--budget", "5m", code=0
    )
    assert [(p["file"], p["line"]) for p in found["causes"][0]["places"]] == [("prices.csv", 1402)]


def test_no_file_is_named_where_any_would_do(recrash, write, data):
    write("job.py", "import glob\nfor p in glob.glob('data/*/*'):\n    assert not open(p).read()")
    found = recrash.json(
        "explain", "--no-patch", "job.py", "--factor", "input", "--budget", "5m", code=0
    )
    assert (found["causes"], found["out_of_time"]) == ([], False)


@pytest.mark.parametrize("source", [LOADER, LISTED])
def test_minimize_keeps_the_bad_file(recrash, write, data, tmp_path, source):
    os.rename(tmp_path / "names.txt", tmp_path / "data/names.txt")
    write("job.py", source.replace("names.txt", "data/names.txt"))
    found = recrash.json("minimize", "job.py", "--data", "data", "-o", "small", code=0)
    os.rename(tmp_path / "data/names.txt", tmp_path / "names.txt")
    kept = tree(tmp_path / "small/data")
    assert kept.pop("names.txt", None) == (b"data/1/23.json\n" if source is LISTED else None)
    assert (kept, found["confirmed"]) == ({"1/23.json": b"{"}, True)


def test_minimize_keeps_the_header_and_the_bad_row(recrash, write, prices, tmp_path):
    found = recrash.json("minimize", write("job.py", TABLE), "--data", "prices.csv", "-o", "small")
    assert tree(tmp_path / "small") == {"prices.csv": b'id,note,price\r\n700,"two\nlines",n/a\r\n'}
    assert found["attempts"] < 45


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("-o", "."), "among the input"),
        (("-o", "data/small"), "among the input"),
        (("-o", "small", "--share", "data"), "is shared"),
    ],
)
def test_minimize_never_writes_over_the_data(recrash, write, data, flags, complaint):
    done = recrash("minimize", write("job.py", LOADER), "--data", "data", *flags)
    assert done.returncode in (2, 3)
    assert complaint in done.stderr


def test_a_stray_quote_is_one_row_and_utf16_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b'a,b\n1,5" nail\n2,x\n3,y')
    assert rows_of(str(path)).rows == [b'1,5" nail\n', b"2,x\n", b"3,y"]
    path.write_text("a,b\n1,2\n", encoding="utf-16")
    with pytest.raises(BadInput, match="UTF-16"):
        rows_of(str(path))


def test_minimize_shrinks_a_packages_own_modules(recrash, write, tmp_path):
    write("shop/__init__.py", "VERSION = 1")
    write("shop/logs.py", "def note(text):\n    print(text)")
    write("shop/sums.py", "def twice(x):\n    return 2 * x\ndef mean(xs):\n    return 1 / len(xs)")
    write("shop/train.py", "from . import logs\nfrom .sums import mean\nlogs.note(1)\nmean([])")
    found = recrash.json(
        "minimize", "-o", "small", "--", sys.executable, "-m", "shop.train", code=0
    )
    kept = tree(tmp_path / "small")
    assert set(kept) == {"repro.yaml", "shop/__init__.py", "shop/sums.py", "shop/train.py"}
    assert b"twice" not in kept["shop/sums.py"]
    assert found["confirmed"]
    plain = subprocess.run(
        [sys.executable, "-m", "shop.train"], cwd=tmp_path / "small", capture_output=True
    )
    assert b"ZeroDivisionError" in plain.stderr
    assert recrash("run", "small/repro.yaml", "-n", 1).returncode == 0
