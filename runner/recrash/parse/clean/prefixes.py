"""Takes timestamps, quote marks and container or rank labels off the front of each line."""

import re
from itertools import groupby, takewhile

from recrash.model.patterns import regex
from recrash.parse.finding import indent

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9}+)?+(?:Z| ?[+-]\d\d:?\d\d| UTC| [AP]M)?+"
_STAMP = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T _])?+{_TIME}"
_PREFIX = regex(
    rf"(?:[^\t]{{1,80}}+\t[^\t]{{1,80}}+\t(?=\d{{4}}-))?+{_STAMP}:?+(?:[ \t]|$)"
    r"(?:std(?:err|out) [FP] )?"
    rf"|\[{_STAMP}\]:?+ ?"
    r"|\[ *+\d++\.\d++\] "  # the kernel's clock
    r"| {0,3}>(?: |$|(?=[>A-Z]))"
    rf"|[A-Z][a-z]{{2}} [ \d]\d {_TIME} \S++ [^\s:]++: ?"  # syslog
    r"|#\d++ \d++\.\d++ "  # docker build
    r"|##\[\w++\]|remote: "
    r"|(?P<label>[A-Za-z][\w.-]{1,60}+ ++\|(?: |$)"  # docker compose
    r"|\[(?:rank|default) ?\d++\]: ?|\[\d++,\d++\]<std\w++>: ?|\[pod/[^\]\s]++\] "
    r"|\((?:[\w.:]++ )?pid=\d++[^()]{0,40}+\) |app\[[\w.]++\]: ?)"
)
# Lines that start with fixed text, so that whatever stands before it is a prefix.
_LANDMARK = regex(
    r'File "[^"]{1,400}+", line \d|Traceback \(most recent call last|(?<=\s)@ ++0x[0-9a-f]'
    r"|#\d++ ++0x[0-9a-f]{8}|frame #\d|terminate called |what\(\): |Fatal Python error: "
    r"|\*\*\* (?:First throw|Terminating app)|(?<=\s)\d++ ++\S++\s++0x[0-9a-f]{16} "
    r"|thread '[^']{1,80}+' (?:\(\d++\) )?panicked|stack backtrace:|note: run with"
)
_NOT_A_PREFIX = regex(r"[\s|+*│E]*+(?:Exception Group)?|[\w.]++|.*[\"'{]")
_UP_TO_A_SEPARATOR = regex(r".*[-:\])>|](?= )")
_PART_OF_A_REPORT = regex(r'[IWEF]0? |==0==|objc\[|.*malloc|[\s|]*+(?:File "|#0|frame #|@|at )')


def without_prefixes(lines: list[str]) -> list[str]:
    margin = min((indent(line) for line in lines if line.strip()), default=0)
    labelled = [_split(line[margin:]) for line in lines]
    texts = [text for _, text in labelled]
    for pattern in _on_every_line(texts) or _learnt(texts) or _gutter(texts):
        labelled = [_split_learnt(pattern, label, text) for label, text in labelled]
    return _untangled(labelled)


def _split(line: str) -> tuple[str, str]:
    label, start = "", 0
    for _ in range(6):
        found = _PREFIX.match(line, start)
        if not found:
            break
        label, start = label + (found["label"] or "").strip(), found.end()
    return label, line[start:]


def _on_every_line(lines: list[str]) -> list[re.Pattern[str]]:
    """Return the pattern of a prefix that starts every line, and varies only in its digits."""
    texts = [line for line in lines if line.strip()]
    starts = (re.sub(r"\d+", "0", line[:200]) + " " for line in texts[:200])
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*starts, strict=False))
    shared = "".join(column[0] for column in columns)
    prefix = _UP_TO_A_SEPARATOR.match(shared)
    if len(texts) < 3 or not prefix or "0" not in prefix[0] or _PART_OF_A_REPORT.match(shared):
        return []
    return [re.compile(f"({_shape(prefix[0])}) ?")]


def _shape(prefix: str) -> str:
    shape = re.sub(r"\d+", r"\\d++", re.escape(prefix.strip()))
    return r" *+" + re.sub(r"(?:\\ )+", " ++", shape)


def _learnt(lines: list[str]) -> list[re.Pattern[str]]:
    """Return patterns for the prefixes that stand before at least two landmarks."""
    seen: dict[str, int] = {}
    for line in lines:
        found = _LANDMARK.search(line, 0, 600)
        prefix = line[: found.start()].rstrip(" |+") if found else ""
        if found and prefix and len(prefix) < 200 and not _NOT_A_PREFIX.fullmatch(prefix):
            bar = r"(?: ?\|)?" if line[len(prefix) :].lstrip().startswith("|") else ""
            shape = _shape(prefix) + bar
            seen[shape] = seen.get(shape, 0) + 1
    shapes = sorted((shape for shape in seen if seen[shape] > 1), key=len, reverse=True)
    return [re.compile(f"({shape}) ?") for shape in shapes[:4]]


def _gutter(lines: list[str]) -> list[re.Pattern[str]]:
    """Return the pattern of an editor's line numbers, or a bar, before a traceback's frames."""
    is_group = any("Exception Group Traceback" in line or "-+--" in line for line in lines)
    for gutter in (r"\d++(?= )", r"\|(?= )")[: 1 if is_group else 2]:
        if sum(bool(re.match(rf' *+{gutter} ++File "', line)) for line in lines) > 1:
            return [re.compile(rf" *+(){gutter} ")]
    return []


def _split_learnt(pattern: re.Pattern[str], label: str, line: str) -> tuple[str, str]:
    found = pattern.match(line)
    if not found:
        return label, line
    is_rank = len(re.findall(r"\d+", found[1])) == 1 and not re.search(r"\d{3}", found[1])
    inner_label, text = _split(line[found.end() :])
    return label + (found[1].strip() if is_rank else "") + inner_label, text


def _untangled(labelled: list[tuple[str, str]]) -> list[str]:
    """Put each rank's or container's lines back together, where several wrote at once."""
    lines: list[str] = []
    for _, run in groupby(labelled, key=lambda pair: bool(pair[0])):
        streams: dict[str, list[str]] = {}
        for label, text in run:
            streams.setdefault(label, []).append(text)
        lines += (text for stream in streams.values() for text in stream)
    return lines
