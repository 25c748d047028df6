"""Bytes to text, for the files that users save: logs, YAML and lists of requirements."""

import codecs
from collections.abc import Iterable, Iterator

_SAMPLE = 1 << 16


def decoded(raw: bytes) -> str:
    return "".join(decoded_blocks([raw]))


def decoded_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    """The text of a file that is read in blocks. What fits no character becomes U+FFFD."""
    decoder = None
    for block in blocks:
        decoder = decoder or codecs.getincrementaldecoder(_encoding(block[:_SAMPLE]))("replace")
        yield decoder.decode(block)


def _encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Given more to choose from, it misreads short files, and UTF-8 that has a stray byte.
    choices = ["utf_8", "utf_16"]
    choices += ["utf_16_le", "utf_16_be", "utf_32"] * (b"\0" in sample)
    choices += ["cp1252"] * sample.decode(errors="ignore").isascii()
    best = from_bytes(
        sample, cp_isolation=choices, threshold=100, preemptive_behaviour=False
    ).best()
    return best.encoding if best and best.encoding != "utf_8" else "utf_8_sig"
