"""Native function names: demangled, and cut down to what stays the same between builds."""

import re
from functools import lru_cache

from recrash.model.patterns import regex

_LONGEST = 4096
_MANGLED_NAME = regex(r"_{0,2}Z(?=[NZLST\d])")
_MANGLED_WORD = regex(r"(?<![\w$])(?:_{1,2}Z[NZLST\d]|N\d|NSt\d|St\d)[\w$]{3,}+")
_RUST_HASH = regex(r"::h[0-9a-f]{16}$|(?<=\w)\[[0-9a-f]{12,16}\]")
_RUST_ESCAPES = {"$LT$": "<", "$GT$": ">", "$u20$": " ", "$RF$": "&", "$C$": ",", "..": "::"}
_RUST_ESCAPES |= {"$u7b$": "{", "$u7d$": "}"}


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """Return the readable form of a C++ or Rust symbol, or the symbol if it cannot be read."""
    start = _MANGLED_NAME.match(symbol)
    if not start or len(symbol) > _LONGEST or not symbol.isascii():
        return symbol
    whole = "_Z" + symbol[start.end() :].partition("@")[0]
    # Markdown takes the underscores at both ends of a symbol for emphasis.
    name = _itanium(whole) or _itanium(whole + "_") or _leading_names(whole)
    if name and _RUST_HASH.search(name):
        for escape, meaning in _RUST_ESCAPES.items():
            name = name.replace(escape, meaning)
        return _RUST_HASH.sub("", name).removeprefix("_")
    return name or symbol


def demangle_within(text: str) -> str:
    """Demangle the symbols and the `typeid` names in a message."""

    def readable(found: re.Match[str]) -> str:
        word = found[0]
        if word.startswith("_"):
            return demangle(word)
        return (len(word) < _LONGEST and _itanium(word)) or word

    return _MANGLED_WORD.sub(readable, text)


def _itanium(symbol: str) -> str | None:
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol)
    except ValueError:
        return None


def _leading_names(symbol: str) -> str | None:
    """Return the scopes and name at the start of a symbol that is cut off or damaged later."""
    start = re.match(r"_ZZ?NK?(St)?", symbol)
    if not start:
        return None
    names, rest = ["std"] if start[1] else [], symbol[start.end() :]
    while part := re.match(r"L?(\d{1,3})", rest):
        end = part.end() + int(part[1])
        if end > len(rest):
            return None
        names.append(rest[part.end() : end])
        rest = rest[end:]
    return "::".join(name for name in names if not name.startswith("_GLOBAL__N")) or None


_NOISE = regex(
    r"\(anonymous namespace\)::|\{anonymous\}::|`anonymous namespace'::|\[abi:\w++\]"
    r"| \[(?:clone|with|inlined) ?.*|\.(?:cold|isra|part|constprop|lto_priv|llvm|localalias)\b.*"
    r"|@.*|^(?:non-virtual|virtual|covariant return) thunk to |^_{0,2}GI_"
)
_OPERATOR = regex(
    r"\boperator ?(\(\)|\[\]| (?:new|delete)(?:\[\])?"
    r"|<<?(?=<[\w:-])"  # LLVM leaves no space before the template's arguments
    r"|(?:<[<=>]{0,2}|[-+*/%^&|~!=>,]{1,3}))"
)
_RUST_IMPL = regex(r"^<&?(?:mut )?([\w:]++)")
_BRACKET = regex(r"([<>(){}\[\]])")
_QUALIFIER = regex(r" (?:const|volatile|noexcept|&&?)(?= |::|$)")
_CLOSURE = regex(r"::(?::|\$_\d|'lambda|'unnamed|_FUN$).*|::$")


@lru_cache(maxsize=4096)
def bare_name(function: str) -> str:
    """Return a function's scopes and name, without its types, arguments and clone suffix.

    `void ns::Op<float>::Run(int) const [clone .cold]` is `ns::Op::Run`. A lambda or a closure has
    the name of the function that it is written in.
    """
    name = demangle(function.strip())[:_LONGEST]
    if method := re.search(r"[-+]\[[^\[\]]{1,300}+\]", name):
        return re.sub(r"\(\w*\)", "", method[0])
    name = _NOISE.sub("", _RUST_HASH.sub("", name))
    operators = _OPERATOR.findall(name)
    name = _OPERATOR.sub("operator", name).replace("->", "")
    implementer = _RUST_IMPL.match(name)
    outside = (implementer[1] if implementer else "") + _outside_brackets(name)
    words = _QUALIFIER.sub("", outside).split()
    name = _CLOSURE.sub("", words[-1].lstrip("*&")) if words else ""
    if operators and name.endswith("operator"):
        name += operators[0]
    return name or function


def _outside_brackets(name: str) -> str:
    kept, depth = [], 0
    for piece in _BRACKET.split(name.replace("::<", "<")):
        if piece in ("<", "(", "{", "["):
            depth += 1
        elif piece in (">", ")", "}", "]"):
            depth = max(depth - 1, 0)
        elif not depth:
            kept.append(piece)
    return "".join(kept)


def file_name(path: str) -> str:
    """Return a path without its folder, whichever system wrote it."""
    return path.replace("\\", "/").rpartition("/")[2]
