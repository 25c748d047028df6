"""Puts the line breaks back in a report that was pasted as one line."""

import re

from recrash.model.patterns import regex

# Two of these on one line show that it was once several.
_LANDMARK = regex(
    r'File "[^"]{1,400}+", line \d|--?> ?\d++ |Traceback \(most recent call last\)'
    r"|Fatal Python error: |most recent call first"
    r"|\.py:\d++: \w| E (?: {2}\w|\w{1,60}?Error|assert )"
    r"|(?:#\d++|@|\d \S++) ++0x[0-9a-f]{6}|frame #\d|stack trace: \*\*\*"
    r"|terminate called |what\(\): |Exception Type: |Uncaught exception "
)
_LINE_STARTS = (
    # Python, unless in the margin of a group or of pytest
    r'(?<![|]\s)File "[^"]{1,400}+", line \d',
    r"(?<![|]\s)(?<!Error\s)(?<!\s{4})(?<!Group\s)Traceback \(most recent call last\):",
    r"(?<![|]\s)(?<!\sE\s)[\w.]{0,200}?(?:Error|Exception|Interrupt|Exit)(?::\s|:?$)",
    r"(?<![|]\s)(?:During handling of the above|The above exception was)",
    r'Exception ignored in|""" |```',
    r"\| |\+-(?:\+-)?-{8}",
    r"Fatal Python error: |Python runtime state|(?:Current t|T)hread 0x|Extension modules:",
    # IPython
    r"-{1,6}> ?\d++ |(?<!File\s)(?:[/~<]|[A-Z]:\\)\S{1,400}+ in (?:[\w<]|\(|-)",
    r'File [^\s"]{1,400}:\d++, in |Cell In ?\[|Input In \[',
    # pytest
    r"\S{1,400}\.py:\d++: |E (?: {2}\w|[\w.]{0,200}?(?:Error|Exception)\b|assert )",
    r"={5,}+ |_{3,}+ \w|(?:async )?def \w++\(",
    # TensorFlow
    r"Detected at node|Node: '|\[\[\{\{node|=== Source Location",
    # Native frames
    r"(?<!frame\s)#\d++ ++(?:0x|[\w:]++ \()|(?<!PC:\s)@ ++0x|frame #\d",
    r"\d++ ++\S++\s++0x[0-9a-f]{8}",
    # Native reports
    r"what\(\): |terminate called |Exception raised from |libc\+\+abi",
    r"\*\*\* (?:First throw|Terminating app|Check failure|Aborted at|SIG)",
    r"Exception (?:Type|Codes): |Thread \d++(?: Crashed)?:|Crashed Thread:",
    r"Program (?:received|terminated with) signal|\w++: line \d++: ++\d|zsh: ",
    r"(?:Aborted|Segmentation fault) ++\(core dumped\)",
)
_LINE_START = rf"(?<=\s)(?={'|'.join(_LINE_STARTS)})"
_LINE_END = (
    r"(call (?:last|first)\):?|following exception:|exception occurred:|Node: '[^']{1,400}+'"
    r"|, in (?:<\w++>|\w++)(?= \w++\[)) "
)


def unflattened(line: str) -> list[str]:
    first = _LANDMARK.search(line) if len(line) > 60 else None
    if not first or not (_LANDMARK.search(line, first.end()) or _is_all_in_one(line, first)):
        return [line]
    parts = re.split(_LINE_START, re.sub(_LINE_END, "\\1\n", line))
    return [piece for part in parts for piece in part.split("\n") if piece.strip()]


def _is_all_in_one(line: str, first: re.Match[str]) -> bool:
    return first[0].startswith("File") and "Error: " in line[first.end() :]
