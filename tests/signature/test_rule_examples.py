"""Every rule for logs and signatures does what its example says."""

import re
import tomllib
from pathlib import Path

import pytest

from recrash import signature
from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.parse import read_text
from recrash.parse.native.aborts import COMPLAINTS
from recrash.signature.catalogue import catalogue
from recrash.signature.messages import gist


def data(name):
    return tomllib.loads((Path(signature.__file__).parent / f"data/{name}.toml").read_text())


@pytest.mark.parametrize("rule", COMPLAINTS, ids=lambda rule: rule.example[:30])
def test_a_complaint_is_found_in_a_log(rule):
    (crash,) = read_text(f"epoch 1\n{rule.example}\n")
    assert (crash.kind, crash.message) == (rule.kind, re.search(rule.pattern, rule.example)[1])


@pytest.mark.parametrize("rule", catalogue().wordings, ids=lambda rule: rule.name)
def test_a_wording_is_evened_out(rule):
    before, after = rule.example
    found = gist(Crash(Kind(rule.kind or "exception"), message=before), ())
    assert (found.line, rule.name in found.reworded) == (after, True)


@pytest.mark.parametrize(
    "rule", data("messages")["anywhere"], ids=lambda rule: rule["example"][:30]
)
def test_a_message_names_its_bug_wherever_it_is_raised(rule):
    assert re.search(rule["pattern"], rule["example"])
    stacks = ((PythonFrame(name, "app.py"),) for name in ("load", "save"))
    crashes = (Crash(Kind.EXCEPTION, "OSError", rule["example"], python_stack=s) for s in stacks)
    assert len(set(map(signature.Signer().id_of, crashes))) == 1


@pytest.mark.parametrize("rule", catalogue().causes, ids=lambda rule: rule.when)
def test_a_known_failure_gets_its_note(rule):
    signed = signature.Signer().sign(
        Crash(Kind.FATAL, message=rule.example, notes=(rule.evidence or "",))
    )
    assert f"Likely cause: {rule.note}" in signed.crash.notes


def matching(glob):
    """A name that the glob matches."""
    return re.sub(r"\[(!?)(.)[^\]]*\]", lambda m: "x" if m[1] else m[2], glob).replace("*", "x")


@pytest.mark.parametrize("key", ["files", "functions"])
def test_python_plumbing_is_never_the_culprit(key):
    for name in map(matching, data("frames")["python"][key]):
        frame = PythonFrame("helper", name) if key == "files" else PythonFrame(name, "app.py")
        crash = Crash(Kind.EXCEPTION, "OSError", python_stack=(frame, PythonFrame("load", "a.py")))
        assert signature.Signer().sign(crash).crash.culprit == "load", name


@pytest.mark.parametrize("key", ["dying", "trampolines", "functions", "modules", "files"])
def test_native_plumbing_is_never_the_culprit(key):
    field = {"modules": "module", "files": "file"}.get(key, "function")
    for name in map(matching, data("frames")["native"][key]):
        if "[" in name[1:] or "]" in name:  # an Objective-C method, which is written -[Class name]
            name = ("-" + name[1:] if "[" in name else f"-[Mesh {name}").removesuffix("]") + "]"
        frame = NativeFrame(**{"function": "helper", "module": "libmesh.so", field: name})
        crash = Crash(Kind.SIGNAL, native_stack=(frame, NativeFrame("load", "libmesh.so")))
        assert signature.Signer().sign(crash).crash.culprit == "load", name
