"""What each system call on files does, and to which path."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.seccomp import Trigger

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NO_FOLLOW, _FOLLOW = 0x100, 0x400  # AT_SYMLINK_NOFOLLOW and AT_SYMLINK_FOLLOW


class Act(Enum):
    LOOK = auto()  # lists or enters a folder, or asks whether a path is a link
    OPEN = auto()  # for writing
    CHANGE = auto()  # an existing file's size, mode, owner, times or attributes
    LINK_TO = auto()  # gives an existing file another name
    CREATE = auto()  # a name, which must not exist
    REMOVE = auto()  # a name, which must exist
    REPLACE = auto()  # a name, whether or not it exists


@dataclass(frozen=True, slots=True)
class FileUse:
    act: Act
    path: str  # absolute, perhaps with links in it
    follows_last: bool
    flags: int = 0  # of an OPEN


# For each path of a call: the act, the arguments that hold its folder and itself, and whether a
# link at its end is followed. A number there is the argument whose flags say so.
_Layout = tuple[Act, int | None, int | None, bool | int]
_BY_NAMES: dict[str, tuple[_Layout, ...]] = {
    "chdir": ((Act.LOOK, None, 0, True),),
    "lstat": ((Act.LOOK, None, 0, False),),
    "newfstatat statx": ((Act.LOOK, 0, 1, False),),
    "truncate chmod chown utime utimes setxattr removexattr": ((Act.CHANGE, None, 0, True),),
    "lchown lsetxattr lremovexattr": ((Act.CHANGE, None, 0, False),),
    "fchmod fchown fsetxattr fremovexattr": ((Act.CHANGE, 0, None, True),),
    "fchmodat futimesat": ((Act.CHANGE, 0, 1, True),),
    "setxattrat removexattrat": ((Act.CHANGE, 0, 1, 2),),
    "fchmodat2 utimensat": ((Act.CHANGE, 0, 1, 3),),
    "fchownat": ((Act.CHANGE, 0, 1, 4),),
    "mkdir mknod": ((Act.CREATE, None, 0, False),),
    "mkdirat mknodat": ((Act.CREATE, 0, 1, False),),
    "symlink": ((Act.CREATE, None, 1, False),),
    "symlinkat": ((Act.CREATE, 1, 2, False),),
    "link": ((Act.LINK_TO, None, 0, False), (Act.CREATE, None, 1, False)),
    "linkat": ((Act.LINK_TO, 0, 1, 4), (Act.CREATE, 2, 3, False)),
    "unlink rmdir": ((Act.REMOVE, None, 0, False),),
    "unlinkat": ((Act.REMOVE, 0, 1, False),),
    "rename": ((Act.REMOVE, None, 0, False), (Act.REPLACE, None, 1, False)),
    "renameat renameat2": ((Act.REMOVE, 0, 1, False), (Act.REPLACE, 2, 3, False)),
}
_LAYOUTS = {name: layouts for names, layouts in _BY_NAMES.items() for name in names.split()}
_FLAGS_OF_LOOK = {"newfstatat": 3, "statx": 2}


def opens(flags: int) -> tuple[Trigger, ...]:
    """Return triggers for the calls that open a file with any of these flags."""
    by_flags = (Trigger("open", 1, any_bit=flags), Trigger("openat", 2, any_bit=flags))
    return (*by_flags, Trigger("creat"), Trigger("openat2"))


def writes() -> tuple[Trigger, ...]:
    others = (name for name, layouts in _LAYOUTS.items() if layouts[0][0] is not Act.LOOK)
    return (*opens(WRITING), *map(Trigger, others))


def writes_and_looks() -> tuple[Trigger, ...]:
    by_flags = (Trigger(name, at, any_bit=_NO_FOLLOW) for name, at in _FLAGS_OF_LOOK.items())
    others = (Trigger(name) for name in _LAYOUTS if name not in _FLAGS_OF_LOOK)
    return (*by_flags, *opens(WRITING | os.O_DIRECTORY), *others)


def uses_of(call: Call) -> Iterator[FileUse]:
    if call.name not in _LAYOUTS:
        yield _opened(call)
        return
    for act, folder, index, follows in _LAYOUTS[call.name]:
        text = "" if index is None else call.text(index)
        if not isinstance(follows, bool):
            flags = call.arguments[follows]
            follows = bool(flags & _FOLLOW) if act is Act.LINK_TO else not flags & _NO_FOLLOW
        if text or folder is not None:
            yield FileUse(act, call.absolute(text, folder), follows or not text)


def only_looks(call: Call) -> bool:
    """Tell whether a call changes no file, as far as its name and its flags show."""
    if call.name in ("open", "openat"):
        return not call.arguments[1 + (call.name == "openat")] & WRITING
    return call.name in _LAYOUTS and _LAYOUTS[call.name][0][0] is Act.LOOK


def changes_metadata(call: Call) -> bool:
    return call.name in _LAYOUTS and _LAYOUTS[call.name][0][0] is Act.CHANGE


def _opened(call: Call) -> FileUse:
    folder, index = (0, 1) if call.name.startswith("openat") else (None, 0)
    flags = call.arguments[index + 1]
    if call.name == "creat":
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    elif call.name == "openat2":
        flags = int.from_bytes(call.read(flags, 8), "little")
    path, follows = call.absolute(call.text(index), folder), not flags & os.O_NOFOLLOW
    if flags & os.O_CREAT and flags & os.O_EXCL:
        return FileUse(Act.CREATE, path, False)
    is_writing = flags & WRITING and not flags & os.O_PATH
    return FileUse(Act.OPEN if is_writing else Act.LOOK, path, follows, flags)
