import os
import subprocess
import sys
import tarfile

import pytest

from wheels import make_wheel


@pytest.fixture
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("elsewhere")


def contents(archive):
    with tarfile.open(archive) as tar:
        return {m.name.partition("/")[2]: tar.extractfile(m).read() for m in tar}


def unpacked(archive, folder):
    subprocess.run(["tar", "xzf", archive, "-C", folder], check=True)
    return next(folder.glob("*/run.sh")).parent


def shell(folder, *args, env=None):
    env = os.environ | {"PYTHON": sys.executable} | (env or {})
    return subprocess.run(["sh", folder / "run.sh", *args], env=env, capture_output=True, text=True)


def test_the_round_trip_from_an_empty_cache(recrash, write, tmp_path, elsewhere):
    wheels = elsewhere / "wheels"
    make_wheel(wheels, "gadget", "1.0", ["sprocket"])
    make_wheel(wheels, "sprocket", "1.0")
    index = {"UV_NO_INDEX": "1", "PIP_NO_INDEX": "1", "RECRASH_CACHE": str(tmp_path / "cache")}
    index |= {"UV_FIND_LINKS": str(wheels), "PIP_FIND_LINKS": str(wheels)}
    local = make_wheel(tmp_path, "mine", "0.1")
    write("code/r.py", """
        import gadget, mine, sprocket, os, sys
        if sprocket.VERSION == "1.0":
            raise ValueError(open("made.txt").read() + os.environ["MODE"] + sys.argv[1])
    """)  # fmt: skip
    write("code/data/settings.yaml", "not: a repro\n")
    write("r.yaml", f"""
        script: code/r.py
        args: ["it's $HOME"]
        files: [code/data]
        setup: cp data/settings.yaml made.txt
        env: {{MODE: "a; b"}}
        packages: [gadget, ./{local.name}]
    """)  # fmt: skip
    seen = recrash.json("run", "r.yaml", "-n", 2, env=index)["repros"][0]["signatures"][0]
    exported = recrash.json("export", "-o", elsewhere / "bug", code=0)
    assert exported["signature"]["id"] == seen["id"]
    make_wheel(wheels, "sprocket", "2.0")
    local.unlink()
    (tmp_path / "code").rename(tmp_path / "gone")
    index["RECRASH_CACHE"] = str(elsewhere / "cache")
    folder = unpacked(exported["bundle"], elsewhere)
    for target in (exported["bundle"], folder):
        (again,) = recrash.json("run", target, cwd=elsewhere, env=index, code=0)["repros"]
        assert again["signatures"][0]["crash"]["message"] == seen["crash"]["message"]
    done = shell(folder, env=index)
    assert done.returncode == 1, done.stderr
    assert seen["crash"]["message"] in done.stdout


def test_a_script_takes_along_what_it_uses_and_no_more(recrash, write, tmp_path, elsewhere):
    write(
        "app/main.py", "import yaml\nfrom parts import maths\nmaths.share(open('n.txt').read())\n"
    )
    write("app/parts/__init__.py", "")
    write("app/parts/maths.py", "from .zero import ZERO\ndef share(n):\n    int(n) / ZERO\n")
    write("app/parts/zero.py", "ZERO = 0\n")
    write("app/unrelated.py", "")
    write("n.txt", "3")
    recrash("run", tmp_path / "app/main.py", "-n", 1)
    files = contents(tmp_path / recrash.json("export", code=0)["bundle"])
    assert {name for name in files if name.startswith("files/")} == {
        *("files/n.txt", "files/app/main.py", "files/app/parts/__init__.py"),
        *("files/app/parts/maths.py", "files/app/parts/zero.py"),
    }
    assert files["requirements.txt"].decode().startswith("pyyaml==")
    assert files["requirements.txt"].count(b"\n") == 1
    assert not any(os.fsencode(tmp_path) in content for content in files.values())


def test_a_zip_of_a_command_runs_elsewhere(recrash, write, tmp_path, elsewhere):
    write("src/tool/__init__.py", "def go():\n    raise OSError('the disk is on fire')\n")
    write("main.py", "import tool\ntool.go()\n")
    search_path = {"PYTHONPATH": str(tmp_path / "src")}
    recrash("run", "-n", 1, "--", sys.executable, "main.py", env=search_path)
    assert recrash("export", "-o", elsewhere / "bug.zip").returncode == 0
    (tmp_path / "src").rename(tmp_path / "gone")
    (again,) = recrash.json("run", "bug.zip", cwd=elsewhere, code=0)["repros"]
    assert again["signatures"][0]["crash"]["type"] == "OSError"


@pytest.mark.parametrize(
    "target",
    [
        "./main.py",
        "checks/../main.py",
        "-- python checks/../main.py",
        "-- ./start.sh",
        "-- ./tool",
        "-- python -m unittest checks.test_it",
    ],
)
def test_a_bundle_reproduces_however_the_program_was_named(recrash, write, elsewhere, target):
    write("helper.py", "def go():\n    raise KeyError(1)\n")
    write("settings.py", "")
    program = "import helper, settings\nhelper.go()\n"
    write("main.py", program)
    write("checks/test_it.py", program)
    write("tool", f"#!/usr/bin/env python3\n{program}").chmod(0o755)
    write("start.sh", '#!/bin/sh\nset -e\npython "settings.py"\npython main.py\n').chmod(0o755)
    recrash("run", "-n", 1, *target.split())
    exported = recrash.json("export", "-o", elsewhere / "bug", code=0)
    assert exported["notes"] == []
    (again,) = recrash.json("run", exported["bundle"], "-n", 1, cwd=elsewhere, code=0)["repros"]
    assert again["signatures"][0]["title"] == "KeyError in go"


def test_a_file_on_the_stack_that_stays_behind_is_named(recrash, write, elsewhere):
    (elsewhere / "shared.py").write_text("import json\njson.loads('')\n")
    recrash("run", write("main.py", "import shared"), "-n", 1, env={"PYTHONPATH": str(elsewhere)})
    note, doubt = recrash.json("export", code=0)["notes"]
    assert "did not reproduce" in doubt and "No module named 'shared'" in doubt
    assert note.startswith("On the stack, but not in the bundle") and note.endswith("/shared.py.")
    assert "json" not in note


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse the name")
def test_a_name_that_yaml_cannot_hold_is_refused(recrash, write):
    recrash("run", write("caf\udce9.py", "1 / 0"), "-n", 1)
    done = recrash("export")
    assert done.returncode == 2 and "not UTF-8" in done.stderr


def test_pytests_settings_travel_with_its_test(recrash, write, tmp_path):
    write("pyproject.toml", '[tool.pytest.ini_options]\nfilterwarnings = ["error"]')
    write("README.md", "")
    write("test_old.py", "import warnings\ndef test_old():\n    warnings.warn('going away')")
    unplugged = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    recrash("run", "-n", 1, "--", "pytest", env=unplugged)
    assert recrash("export", "-o", "bug").returncode == 0
    files = {name for name in contents(tmp_path / "bug.tar.gz") if name.startswith("files/")}
    assert files == {"files/pyproject.toml", "files/test_old.py"}


def test_home_and_secrets_are_in_no_file(recrash, write, tmp_path):
    home = tmp_path / "people" / "someone"
    secrets = ["from-the-shell-1", "in-the-repro-2", "inthecode33333", "on-the-line", "in-a-url"]
    write("r.py", f"""
        import os, sys
        API_KEY = "{secrets[2]}"
        key = "name"
        print("{home}/data", "/Users/other/data", "postgres://me:{secrets[4]}@host/db")
        raise ValueError([os.environ["HF_TOKEN"], os.environ["DB_PASSWORD"], API_KEY, sys.argv])
    """)  # fmt: skip
    binary = f"\0{home}/lib\0{secrets[0]}\0".encode()
    write("data/.env", "A=b\n")
    write("data/notes.txt", f"log in with {secrets[1]}\n")
    (tmp_path / "data/blob.bin").write_bytes(binary)
    write("r.yaml", f"""
        script: r.py
        description: seen in {home}
        args: [--password, {secrets[3]}]
        files: [data]
        env: {{DB_PASSWORD: {secrets[1]}, CACHE: {home}/cache}}
    """)  # fmt: skip
    env = {"HOME": str(home), "HF_TOKEN": secrets[0]}
    recrash("run", "r.yaml", "-n", 1, env=env)
    exported = recrash.json("export", code=0, env=env)
    files = contents(tmp_path / exported["bundle"])
    everything = b"".join([*files.values(), (tmp_path / exported["report"]).read_bytes()])
    for private in (*secrets, "someone", "other/"):
        assert private.encode() not in everything
    assert b'key = "name"' in files["files/r.py"]
    assert len(files["files/data/blob.bin"]) == len(binary)
    assert "files/data/.env" not in files
    assert all(name in " ".join(exported["notes"]) for name in ("DB_PASSWORD", ".env", "r.py"))


def test_a_failure_is_chosen_by_signature_attempt_or_name(recrash, write):
    write("first.py", "raise KeyError('one')\n")
    write("second.py", "raise OSError('two')\n")
    write("fine.py", "")
    first = recrash.json("run", "first.py", "-n", 1)["repros"][0]["signatures"][0]
    recrash("run", "second.py", "fine.py", "-n", 1)
    assert "OSError" in recrash.json("export")["signature"]["title"]
    for subject in (first["id"], first["attempt"], "first", "first.py"):
        assert recrash.json("export", subject)["signature"]["id"] == first["id"]
    for subject, said in {"fine": "no failure to export", "nothing": "is called"}.items():
        done = recrash("export", subject)
        assert (done.returncode, said in done.stderr) == (2, True)


def test_the_report_has_what_a_maintainer_needs_and_stays_text(recrash, write, tmp_path):
    write("r.py", "def load():\n    raise ValueError('```\\n# <b>\\x1b[2J')\nload()\n")
    signature = recrash.json("run", "r.py", "-n", 3)["repros"][0]["signatures"][0]["id"]
    write("r.py", (tmp_path / "r.py").read_text() + "# later\n")
    report = recrash("export", "--format", "markdown").stdout
    python = sys.version.split()[0]
    for part in (signature, "3 of 3", "load  r.py:2", "def load():", python, "````text", "Changed"):
        assert part in report
    assert "\x1b" not in report


def test_a_file_that_is_not_an_earlier_export_is_kept(recrash, write):
    write("r.py", "1 / 0\n")
    notes = write("notes.md", "mine\n")
    recrash("run", "r.py", "-n", 1)
    assert recrash("export", "-o", "notes").returncode == 2
    assert notes.read_text() == "mine\n"


def test_the_shell_script_makes_steps_and_edits(recrash, write, tmp_path, elsewhere):
    write("r.yaml", """
        steps:
          - command: [sh, -c, "echo before > state"]
          - code: |
              import time
              print("it's ready")
              while "after" not in open("state").read():
                  time.sleep(0.01)
              print("loss: nan")
            edit: {file: state, replace: {old: before, new: after}, on_output: "it's ready"}
        fail_if_output: "loss: nan"
    """)  # fmt: skip
    recrash("run", "r.yaml", "-n", 1)
    done = shell(unpacked(tmp_path / recrash.json("export")["bundle"], elsewhere))
    assert (done.returncode, done.stdout) == (1, "it's ready\nloss: nan\n")


def test_the_shell_script_says_when_nothing_fails(recrash, write, tmp_path, elsewhere):
    write("r.py", "import os\nassert not os.environ.get('BREAK')\n")
    recrash("run", "r.py", "-n", 1, env={"BREAK": "1"})
    done = shell(unpacked(tmp_path / recrash.json("export")["bundle"], elsewhere), "2")
    assert (done.returncode, done.stderr) == (0, "run.sh: no failure in 2 attempts\n")


def test_the_small_case_is_reported_for_its_own_repro_alone(recrash, write, tmp_path):
    write("big.py", "import sys\nprint('private')\nsys.exit(1 + 2)\n")
    write("recipe.yaml", "{name: big-recipe, script: big.py, factors: {hash_seed: 5}}")
    write("other.py", "raise SystemExit(3)\n")
    big, other = recrash.json("run", "big.py", "other.py", "-n", 1)["repros"]
    assert big["signatures"][0]["id"] == other["signatures"][0]["id"]
    recrash.json("minimize", "recipe.yaml", "-o", "small.py", code=0)
    report = recrash("export", "big", "--format", "markdown").stdout
    section = report.partition("## A small case")[2].partition("## Code")[0]
    assert (tmp_path / "small.py").read_text() in section
    assert "the 3 lines of big.py" in section and "hash_seed: 5" in section
    assert "big" not in recrash("export", "other", "--format", "markdown").stdout


def test_the_recipe_from_explain_is_handed_over(recrash, write, tmp_path, elsewhere):
    write("r.py", "assert hash('a') % 2\n")
    recrash("run", "r.py", "-n", 25)
    recrash("explain", "r.py")
    exported = recrash.json("export", code=0)
    assert "hash_seed" in (tmp_path / exported["report"]).read_text()
    folder = unpacked(tmp_path / exported["bundle"], elsewhere)
    (recipe,) = recrash.json("run", folder / "recipe.yaml", code=0)["repros"]
    assert recipe["verdict"] == "failing"
    assert shell(folder, "1").returncode == 1
