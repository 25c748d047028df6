import gzip
import textwrap
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parse.damages import DAMAGES
from recrash.model.errors import BadInput
from recrash.parse import file_text, read_text
from recrash.parse.issue.contents import read_issue
from recrash.signature import Signer

TEXTS = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((Path(__file__).parent / "logs").glob("*.txt"))
}
# Their meaning is in their layout, and the manual says so.
NEED_THEIR_LINES = ("gnustep-stack", "pytest-auto", "pytest-no", "rich", "tf-rfft")
IN_THE_TEXT = ("underscores", "tags", "windows paths", "no indentation", "warnings")
ON_EACH_LINE = ("timestamps", "container", "two ranks", "syslog", "colour")
AROUND_IT = ("fence", "quote", "prose", "crlf")


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_leaves_the_signature_alone(signed, damage):
    names = [name for name in TEXTS if damage != "flattened" or name not in NEED_THEIR_LINES]
    after = {name: signed(DAMAGES[damage](TEXTS[name])) for name in names}
    assert {name: result and result.signature.id for name, result in after.items()} == {
        name: signed(TEXTS[name]).signature.id for name in names
    }


@settings(max_examples=200)
@given(*map(st.sampled_from, (list(TEXTS), IN_THE_TEXT, ON_EACH_LINE, AROUND_IT)))
def test_so_does_damage_upon_damage(signed, name, first, second, third):
    damaged = DAMAGES[third](DAMAGES[second](DAMAGES[first](TEXTS[name])))
    assert signed(damaged).signature.id == signed(TEXTS[name]).signature.id


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("python-3.13", slice(4, None)),
        ("chain", slice(-6, None)),
        ("ipython-9", slice(5, None)),
        ("pytest-auto", slice(0, 22)),
        ("tf-stack", slice(0, 1)),
        ("dump-segv", slice(0, 4)),
        ("gdb-segv", slice(0, 6)),
        ("apple-exception", slice(1, 10)),
        ("apple-ips", slice(2, 6)),
        ("rust-full", slice(0, 8)),
    ],
)
def test_a_log_cut_off_keeps_its_signature(signed, name, lines):
    cut = "\n".join(TEXTS[name].splitlines()[lines])
    assert signed(cut).signature.id == signed(TEXTS[name]).signature.id


@pytest.mark.parametrize(
    ("name", "lines"), [("python-3.13", slice(0, -1)), ("apple-exception", slice(8, None))]
)
def test_a_log_that_lost_its_message_is_still_similar(name, lines):
    (cut,) = read_text("\n".join(TEXTS[name].splitlines()[lines]))
    (whole,) = read_text(TEXTS[name])
    assert (cut.kind, cut.message) == (whole.kind, None)
    assert Signer().similar(cut, whole)


def test_lines_broken_at_a_terminals_edge_are_joined(signed):
    text = TEXTS["tf-eager"]
    lines = (line[at : at + 80] for line in text.splitlines() for at in range(0, len(line), 80))
    assert signed("\n".join(lines)).signature.id == signed(text).signature.id


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings(tmp_path, encoding):
    path = tmp_path / "log.txt"
    path.write_bytes(TEXTS["python-3.7"].replace("'CHF'", "'Zürich'").encode(encoding))
    assert read_text(file_text(str(path)))[0].message == "'Zürich'"


def test_gzip_is_read_and_an_image_is_refused(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(gzip.compress(TEXTS["chain"].encode()))
    assert read_text(file_text(str(path)))[0].type == "RuntimeError"
    path.write_bytes(b"\x89PNG\r\n")
    with pytest.raises(BadInput, match="is an image"):
        read_text(file_text(str(path)))


def test_a_huge_log_is_read_in_bounded_memory(tmp_path):
    noise = textwrap.indent("loss=0.43 step=12\n" * 1000, "epoch 3 of 40 " * 8) * 120
    path = tmp_path / "huge.txt"
    path.write_text(TEXTS["chain"] + noise + TEXTS["tf-stack"] + noise, encoding="utf-8")
    tracemalloc.start()
    try:
        crashes = read_text(file_text(str(path)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert crashes == (*read_text(TEXTS["tf-stack"]), *read_text(TEXTS["chain"]))
    assert peak < path.stat().st_size / 3


LINES = [line for text in TEXTS.values() for line in text.splitlines()]
PIECES = st.one_of(
    st.sampled_from(LINES),
    st.builds(lambda line, at: line[:at], st.sampled_from(LINES), st.integers(0, 120)),
    st.text(max_size=20),
)


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=25), st.sampled_from(["\n", " ", ""]))
def test_no_input_raises_and_signing_is_repeatable(pieces, joint):
    read_issue(joint.join(pieces))
    for crash in read_text(joint.join(pieces), pasted=True):
        once = Signer().sign(crash)
        assert Signer().sign(once.crash) == once
