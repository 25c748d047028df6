"""Which versions and which of its code a report means."""

import pytest

from recrash.parse.issue.contents import read_issue
from recrash.parse.issue.failure import read_report


def block(code):
    return f"\n```python\n{code}\n```\n"


def script(report):
    return read_issue(report, next(iter(read_report(report).crashes), None)).scripts[0]


TURN = block("import dial\ndial.turn(3)")


@pytest.mark.parametrize(
    "prose",
    [
        "### Dial version\n\n2.1.0\n\nThe same file works with dial 2.0.4.",
        "It works with dial 2.0.4 but not 2.1.0.",
        "dial 2.1.0 fails, and dial 2.0.4 works.",
        "After upgrading from dial 2.0.4 to 2.1.0",
        "dial==2.1.0\nIt does not happen with 2.0.4.",
        "dial: 2.1.0\nDowngrading to `dial==2.0.4` helps.",
    ],
)
def test_a_good_and_a_bad_version_are_both_kept(prose):
    versions = read_issue(prose + TURN).packages["dial"]
    assert (versions.failing, versions.working) == (("2.1.0",), ("2.0.4",))


@pytest.mark.parametrize("printed", ["2.1.0 1.26.4", "('2.1.0', '1.26.4')"])
def test_several_bare_versions_follow_their_heading(printed):
    report = f"{TURN}{block('np.ones(1)')}#### Dial/NumPy version information\n{printed}\n"
    packages = read_issue(report).packages
    assert (packages["dial"].failing, packages["numpy"].failing) == (("2.1.0",), ("1.26.4",))


def test_a_list_item_that_is_only_a_version_is_the_projects():
    report = f"{TURN}- Linux 6.1.0\n- 📦 2.1.0\n"
    assert read_issue(report).packages["dial"].failing == ("2.1.0",)


def test_the_version_beside_the_error_comes_first():
    report = block("dial 2.0.4\n>>> dial.turn(3)\n3")
    report += block("dial 2.1.0\n>>> dial.turn(3)\nOSError: stuck")
    assert read_issue(report).packages["dial"].failing == ("2.1.0", "2.0.4")


def test_a_tracebacks_underline_is_no_fence():
    shown = 'Traceback (most recent call last):\n  File "<stdin>", line 1, in <module>\n'
    report = block(f">>> dict()['tare']\n{shown}    ~~~~~~^^^^^^^^\nKeyError: 'tare'")
    with pytest.raises(KeyError):
        exec(script(report).source, {})


def test_a_transcripts_cut_traceback_is_taken_for_the_titles_error():
    shown = 'Traceback (most recent call last):\n  File "<stdin>", line 1, in <module>'
    report = "# KeyError at noon" + block(f">>> dict()['tare']\n{shown}")
    with pytest.raises(KeyError):
        exec(script(report).source, {})


def test_a_line_of_inline_code_is_the_script_where_there_is_no_block():
    assert script("To see it:\n`import dial`\nNot `dial.turn()`.").source == "import dial\n"


def test_a_short_name_is_not_taken_for_a_module_that_lacks_its_attributes():
    assert script(block("from dial import *\nmp.turn()")).added == ()


def test_pythons_version_is_read_with_its_release_level():
    assert read_issue(f"{TURN}python    : 3.9.7.final.0").python == "3.9"


GOOD, BAD = "import dial\ndial.SAFE = True\ndial.turn(3)", "import dial\ndial.turn(4)"


@pytest.mark.parametrize(
    "report",
    [
        f"This works:{block(GOOD)}But this:{block(BAD)}",
        f"This does not cause a crash:{block(GOOD)}This does:{block(BAD)}",
        f"See:{block(BAD)}My workaround:{block(GOOD)}",
        f'{block(GOOD)}{block(BAD)}  File "a.py", line 2, in f\n    dial.turn(4)\nOSError: no',
        f"{block(GOOD)}{block(BAD)}{block('Bus error (core dumped)')}",
        f"$ python -c 'import dial'\n$ python -c '{BAD}'\nBus error (core dumped)",
        f"The cause is in{block('self.stop(angle)')}{block(BAD)}",
    ],
)
def test_a_script_that_works_is_not_joined_to_the_one_that_fails(report):
    assert script(report).source == f"{BAD}\n"


def test_scripts_that_cannot_be_told_apart_run_in_turn():
    assert script(block(GOOD) + block(BAD)).source == f"{GOOD}\n\n{BAD}\n"


def test_a_script_in_several_pieces_stays_whole():
    report = f"This is fine:{block('import dial; d = dial.Dial()')}then{block('d.turn(4)')}"
    assert script(report).source == "import dial; d = dial.Dial()\n\nd.turn(4)\n"


def test_a_transcript_goes_on_past_another_error():
    report = block(">>> int('x')\nValueError: bad literal\n>>> {}['tare']\nKeyError: 'tare'")
    with pytest.raises(KeyError):
        exec(script(report).source, {})


@pytest.mark.parametrize(
    ("prose", "code", "added"),
    [
        ("", "pc.add(1, 2)", "import pyarrow.compute as pc"),
        ("", "Image.open('a')", "from PIL import Image"),
        ("", "print(Fraction(1, 0))", "from fractions import Fraction"),
        ("", "x = OrderedDict(1)", "from collections import OrderedDict"),
        ("With `from dial import knobs as k`:", "k.turn()", "from dial import knobs as k"),
        ("dial 2.1.0", "dial.turn()", "import dial"),
        ("In site-packages/dial/Knob.py", "Knob.turn()", "from dial import Knob"),
        ("yard/dial: issue 7", "dial.turn()", "import dial"),
        ("See https://github.com/yard/dial/pull/7", "dial.turn()", "import dial"),
        ("", "mp.Pool()", "import multiprocessing as mp"),
        ("sympy 1.12", "sy.solve(1)", "import sympy as sy"),
        ("sympy 1.12", "x = symbols('x')", "from sympy import symbols"),
    ],
)
def test_a_name_gets_its_import(prose, code, added):
    found = script(prose + block(code))
    assert (found.added, found.undefined) == ((added,), ())


def test_a_name_that_cannot_be_told_is_listed_and_a_reported_one_is_left_alone():
    assert script(block("import dial\ndial.turn(angle)")).undefined == ("angle",)
    found = script(block("os.getcwd()") + "NameError: name 'os' is not defined")
    assert (found.added, found.undefined) == ((), ())


def test_code_above_a_transcript_is_kept():
    read = script(block("import dial\n\nclass Knob(dial.Part):\n    pass\n\n>>> Knob().turn()"))
    assert "class Knob" in read.source
    assert (read.added, read.undefined) == ((), ())


@pytest.mark.parametrize("above", ["python", "Python 3.11.2 on linux", "array([1, 2])"])
def test_output_above_a_transcript_is_left_out(above):
    assert script(block(f"{above}\n>>> import dial")).source == "import dial\n"


@pytest.mark.parametrize("command", ["python", "python3.11", "ipython"])
def test_the_command_that_starts_python_is_no_code(command):
    assert script(block(f"{command}\nimport dial")).source == f"# {command}\nimport dial\n"


@pytest.mark.parametrize(
    "prose",
    ["I use big-dial[fast] 2.1.0", "big_dial[a,b]==2.1.0", "Broken in big-dial since v2.1.0"],
)
def test_a_version_is_read_past_extras_and_since(prose):
    packages = read_issue(prose + block("import big_dial")).packages
    assert packages["big-dial"].failing == ("2.1.0",)


def test_an_undefined_class_is_from_the_only_package_in_the_traceback():
    report = block("knob = Knob(3)") + block(
        'Traceback (most recent call last):\n  File "/v/site-packages/dial/a.py", line 4, in fit'
        "\nOSError: stuck"
    )
    assert script(report).added == ("from dial import Knob",)
    assert script(report + 'File "/v/site-packages/gear/a.py"').undefined == ("Knob",)


@pytest.mark.parametrize(("title", "packages"), [("It fails", []), ("dial fails", ["dial"])])
def test_a_folders_name_alone_installs_nothing(title, packages):
    frame = 'File "/env/site-packages/dial/core.py", line 3, in turn'
    report = f"# {title}\n{TURN}\nTraceback (most recent call last):\n  {frame}\nKeyError: 3"
    assert list(read_issue(report).packages) == packages
