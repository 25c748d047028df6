"""An attempt that runs pytest holds a result for each test."""

import pytest

SUITE = """
    import ctypes, os, pytest

    def test_sound(): pass
    def test_broken(): {}[os.environ["API_TOKEN"]]
    @pytest.mark.skip
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_known(): assert 0
    @pytest.fixture
    def leaky():
        yield
        raise OSError("it cannot be closed")
    def test_teardown(leaky): pass
    def test_fatal(): ctypes.string_at(0)
    def test_never_begun(): pass
"""


@pytest.mark.parametrize("how", ["command: [pytest, -q]", "module: pytest"])
def test_each_test_is_signed_hidden_and_stored(recrash, write, how):
    write("test_suite.py", SUITE)
    write("r.yaml", f"{how}\nfiles: [test_suite.py]")
    recrash.json("run", "r.yaml", "-n", 1, code=1, env={"API_TOKEN": "s3cr3t-4-the-api"})
    (example,) = recrash.json("show")["examples"]
    tests = {test["id"].partition("::test_")[2]: test for test in example["attempt"]["tests"]}
    assert {name: test["outcome"] for name, test in tests.items()} == {
        "sound": "passed",
        **dict.fromkeys(("skipped", "known"), "skipped"),
        **dict.fromkeys(("broken", "teardown", "fatal"), "failed"),
    }
    assert tests["broken"]["crash"]["culprit"] == "test_broken"
    assert tests["fatal"]["signature"] == example["attempt"]["signature"]
    assert "s3cr3t" not in str(example)
    assert "tests: 1 passed, 3 failed, 2 skipped" in recrash("show").stdout


def test_results_come_from_xdist_workers_too(recrash, write):
    write("test_suite.py", "def test_sound(): pass\ndef test_broken(): assert 0")
    recrash.json("run", "-n", 1, "--", "pytest", "-p", "xdist.plugin", "-n", 1, code=1)
    (example,) = recrash.json("show")["examples"]
    assert [test["outcome"] for test in example["attempt"]["tests"]] == ["passed", "failed"]
