import subprocess

import pytest

from recrash.parse.numbers import first_difference, varying_number

# Its attempts give these in turn, wherever they are made.
IN_TURN = """
    import os, sys
    turn = os.path.getsize("count")
    open("count", "a").write("x")
    value = sys.argv[1:][turn]
"""


@pytest.fixture
def in_turn(recrash, write):
    def run(ending, values, *flags, code):
        recrash.share(write("count", ""))
        write("job.py", f"{IN_TURN}    {ending}\n")
        words = ("job.py", "-n", len(values), "-j", 1, *flags, "--", *values)
        return recrash.json("run", *words, code=code)

    return run


def counts(document):
    return [(each["value"], each["count"]) for each in document["repros"][0]["results"]]


def test_all_but_the_commonest_result_fail_whichever_came_first(in_turn, recrash):
    printing = "print('loss 9.0'); print(f'\\x1b[1mloss\\x1b[0m {value}', end='')"
    found = in_turn(
        printing, ["1.2", "1.3", "1.5", "1.3", "1.3"], "--result-pattern", r"loss (\S+)", code=1
    )
    (repro,) = found["repros"]
    assert counts(found) == [("1.3", 3), ("1.2", 1), ("1.5", 1)]
    assert (repro["verdict"], repro["failures"]) == ("flaky", 2)
    assert repro["signatures"][0]["crash"]["kind"] == "result"
    assert all(
        part in found["next_step"]
        for part in ("explain ", r"--result-pattern 'loss (\S+)'", "--share ")
    )
    assert " job.py -- 1.2" in found["next_step"]
    assert "result: 1.2\n" in recrash("show", repro["signatures"][0]["attempt"]).stdout
    assert "from 1.2 to 1.5" in recrash("report").stdout


def test_a_tolerance_is_relative(in_turn):
    values, flags = (
        ["1000.0001", "1000.0002", "1000.1"],
        ("--result-pattern", r".+", "--tolerance", "1e-6"),
    )
    assert counts(in_turn("print(value)", values, *flags, code=1)) == [
        (values[0], 2),
        (values[2], 1),
    ]


@pytest.mark.parametrize(
    ("name", "saving"),
    [
        ("out.npz", "numpy.savez('out.npz', a=numbers)"),
        ("out", "os.makedirs('out', exist_ok=True); numpy.save('out/a.npy', numbers)"),
        ("out.h5", "import h5py; h5py.File('out.h5', 'w').create_dataset('a', data=numbers)"),
        ("out.pkl", "import pickle; open('out.pkl', 'wb').write(pickle.dumps({'a': [numbers]}))"),
        ("out.csv", "numpy.savetxt('out.csv', numbers)"),
    ],
)
def test_a_saved_file_is_compared_by_its_numbers(in_turn, name, saving):
    code = f"import numpy; numbers = numpy.array([float(value), float('nan'), 0]); {saving}"
    flags = ("--result-file", name, "--tolerance", "1e-6")
    found = in_turn(code, ["1", "1.00000001", "1.5"], *flags, code=1)
    assert [count for _, count in counts(found)] == [2, 1]
    assert found["repros"][0]["results"][1]["difference"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("flags", [("--result-pattern", "loss (.*)"), ("--result-file", "old.txt")])
def test_a_result_that_never_appears_is_an_error(recrash, write, flags):
    write("old.txt", "1.0")
    (repro,) = recrash.json("run", write("job.py", "pass"), *flags, code=3)["repros"]
    assert repro["verdict"] == "error"
    assert "result" in repro["reason"]


def test_numbers_that_differ_suggest_a_flag_that_works(recrash, write):
    write("job.py", "import random, time\nprint(f'val loss: {random.random()} in {time.time()} s')")
    found = recrash.json("run", "job.py", "-n", 3, code=0)
    assert "recrash run --result-pattern " in found["next_step"]
    pattern = found["repros"][0]["varying_number"]
    assert (
        len(counts(recrash.json("run", "job.py", "-n", 3, "--result-pattern", pattern, code=1)))
        == 3
    )


@pytest.mark.parametrize(
    "line",
    [
        "took {}",
        "done in {} s",
        "12:03:0{} started",
        "saved to /tmp/run{}/model",
        "elapsed={}",
        "{}ms/step - loss: 0.5",
        "train_time: {}",
        "{} it/s",
        "{}",
    ],
)
def test_times_and_paths_are_no_results(line):
    outputs = [line.format(value) for value in ("0.25", "0.31")]
    assert varying_number(outputs, seconds=1) is None
    assert line == "{}" or first_difference(*outputs) == ()


def test_the_digits_of_a_fraction_are_not_taken_for_a_time():
    assert varying_number(["loss: 0.1502047287112428", "loss: 0.46"], seconds=1)


def test_a_pattern_is_a_failure_and_plain_text_points_to_it(recrash, write):
    write("job.py", "print('loss: inf')")
    write("text.yaml", "script: job.py\nfail_if_output: 'loss: (nan|inf)'")
    write("pattern.yaml", "script: job.py\nfail_if_matches: 'loss: (nan|inf)'")
    text, pattern = recrash.json("run", "text.yaml", "pattern.yaml", "-n", 1, code=1)["repros"]
    assert text["verdict"] == "passed"
    assert "fail_if_matches" in "".join(text["notes"])
    assert pattern["signatures"][0]["crash"]["kind"] == "output"
    refused = recrash("run", "job.py", "--fail-if-matches", "loss: (")
    assert refused.returncode == 2
    assert "not a regular expression" in refused.stderr


TWO_CAUSES = """
    import random
    random.seed(0)
    spare = sorted({"x", "y", "z"})
    labels = list(set("abcdefgh"))
    print("labels", labels)
    noise = random.Random()
    print("loss", labels.index("a") * 8 + labels.index("b") + noise.random() + random.random())
"""


def test_explain_names_both_causes_with_their_lines(recrash, write):
    flags = ("--result-pattern", "loss (.*)", "--budget", "5m")
    found = recrash.json("explain", write("job.py", TWO_CAUSES), *flags, code=0)
    lines = {cause["factor"]: [p["line"] for p in cause["places"]] for cause in found["causes"]}
    assert lines == {"hash_seed": [4], "random_seed": [6]}
    assert [line[:6] for line in found["parting"]] == ["labels"] * 2


def test_explain_names_nothing_for_a_result_from_the_system(recrash, write):
    write("job.py", "print(open('/dev/urandom', 'rb').read(8).hex())")
    found = recrash.json("explain", "job.py", "--result-pattern", ".+", "--budget", "5m", code=0)
    assert not found["causes"]
    assert "was not shown to make them agree" in "".join(found["notes"])


def test_compare_sees_a_fix(recrash, write):
    write("a.py", "import random\nprint(random.random())")
    write("b.py", "import random\nprint(random.Random(1).random())")
    assert (
        recrash.json("compare", "a.py", "b.py", "--result-pattern", ".+", code=0)["answer"]
        == "better"
    )


@pytest.mark.parametrize("later", ["2", "__import__('random').random()"])
def test_bisect_finds_where_a_result_moved_or_began_to_vary(recrash, write, tmp_path, later):
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for number in range(4):
        write("job.py", f"print({later if number >= 2 else 1})  # {number}")
        subprocess.run([*git, "add", "job.py"], check=True)
        subprocess.run([*git, "commit", "-qm", f"change {number}"], check=True)
    ends = ("--good", "HEAD~3", "--bad", "HEAD")
    culprit = subprocess.check_output([*git, "rev-parse", "HEAD~1"], text=True).strip()
    assert recrash.json("bisect", *ends, "job.py", "--result-pattern", ".+")["culprit"] == culprit


def test_minimize_does_not_cut_the_seed_to_make_results_differ(recrash, write, tmp_path):
    source = "import random\nrandom.seed(0)\nunused = 1\nprint(random.random(), hash('a'))\n"
    write("job.py", source)
    assert recrash.json("minimize", "job.py", "--result-pattern", ".+", "-o", "small.py")[
        "confirmed"
    ]
    small = (tmp_path / "small.py").read_text()
    assert "hash(" in small
    assert "unused" not in small
