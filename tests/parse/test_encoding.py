import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrash.model.encoding import decoded, decoded_blocks

WESTERN = "abc XYZ019:'/\n\téüßñ“”—€"


@given(st.text(WESTERN + "\x1b\b━错误🙂"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_read_as_it_was_written(text, encoding):
    assert decoded(f"KeyError: {text}".encode(encoding)) == f"KeyError: {text}"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["KeyError: 'Zoë'", "ValueError: größe — “5 €”\n"])
def test_so_is_text_with_no_mark(text, encoding):
    assert decoded(text.encode(encoding)) == text


def test_a_stray_byte_or_a_cut_character_spoils_nothing_else():
    assert decoded("Zoë ".encode() + b"\xff") == "Zoë \ufffd"
    raw = ("━" * 40_000).encode()
    assert "".join(decoded_blocks([raw[:70_000], raw[70_000:]])) == "━" * 40_000
