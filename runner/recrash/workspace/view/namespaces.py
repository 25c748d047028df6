"""The system calls behind an overlay view. See mount_namespaces(7) and user_namespaces(7)."""

import contextlib
import ctypes
import os
from collections.abc import Collection, Iterator

from recrash.system import libc, read_proc

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE, _SLAVE = 32, 0x1000, 0x4000, 0x40000, 0x80000
_FLAGS = {"ro": 1, "nosuid": 2, "nodev": 4, "noexec": 8}
_OPEN_TREE, _MOVE_MOUNT = 428, 429
_PIVOT_ROOT = {"x86_64": 155, "ppc64le": 203, "s390x": 217}  # elsewhere, the generic 41
_HERE, _CLONE_TREE, _WITH_SUBMOUNTS, _FROM_DESCRIPTOR, _DETACH = -100, 1, 0x8000, 4, 2


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), what)
    return result


def unshare_mounts() -> None:
    """Give this process mounts of its own, with the right to change them."""
    if libc().unshare(_NEW_MOUNTS) != 0:
        _enter_user_namespace()
    mount("none", "/", flags=_RECURSIVE | _SLAVE)


def _enter_user_namespace() -> None:
    """Enter a new user and mount namespace, keeping the same user and group ids.

    Only root may keep the other users' ids too, and a process outside has to map those.
    """
    pid, user, group = os.getpid(), os.geteuid(), os.getegid()
    if user:
        _checked(libc().unshare(_NEW_USER | _NEW_MOUNTS), "unshare")
        _write_maps(pid, setgroups="deny", uid_map=f"{user} {user} 1", gid_map=f"{group} {group} 1")
        return
    maps = {name: _identity(name) for name in ("uid_map", "gid_map")}
    ready, signal = os.pipe()
    if (mapper := os.fork()) == 0:
        try:
            os.close(signal)
            os.read(ready, 1)
            _write_maps(pid, **maps)
        finally:
            os._exit(0)
    try:
        _checked(libc().unshare(_NEW_USER | _NEW_MOUNTS), "unshare")
    finally:
        os.close(signal)
        os.close(ready)
        os.waitpid(mapper, 0)
    if os.geteuid():
        raise PermissionError("the ids could not be mapped")


def _identity(name: str) -> str:
    return "".join(f"{ids.start} {ids.start} {len(ids)}\n" for ids in mapped_ids(name))


def _write_maps(pid: int, **texts: str) -> None:
    for name, text in texts.items():
        with open(f"/proc/{pid}/{name}", "w") as file:
            file.write(text)


def mapped_ids(name: str) -> list[range]:
    """Return the ids that this process can tell apart, from `uid_map` or `gid_map`."""
    rows = (line.split() for line in read_proc(f"self/{name}").splitlines())
    return [range(int(first), int(first) + int(count)) for first, _, count in rows]


def current() -> int:
    """Open a descriptor that keeps this process's mount namespace alive."""
    return os.open("/proc/self/ns/mnt", os.O_RDONLY)


def duplicate() -> None:
    _checked(libc().unshare(_NEW_MOUNTS), "unshare")


def switch(namespace: int) -> None:
    _checked(libc().setns(namespace, _NEW_MOUNTS), "setns")


def mount(source: str, target: str, kind: str = "", flags: int = 0, data: str = "") -> None:
    paths = map(os.fsencode, (source, target, kind))
    _checked(libc().mount(*paths, ctypes.c_ulong(flags), os.fsencode(data)), target)


def flags_for(options: Collection[str]) -> int:
    return sum(flag for name, flag in _FLAGS.items() if name in options)


def bind(source: str, target: str) -> None:
    mount(source, target, flags=_BIND | _RECURSIVE)


def make_read_only(target: str, options: Collection[str]) -> None:
    """Remount `target` read-only, repeating its `options`, which a user namespace may not drop."""
    mount("none", target, flags=_REMOUNT | _BIND | flags_for({"ro", *options}))


def unmount(target: str) -> None:
    _checked(libc().umount2(os.fsencode(target), _DETACH), target)


def make_root(tree: str, namespace: int) -> None:
    """Switch to a namespace, and make this tree of mounts the `/` of all its processes."""
    mount("none", tree, flags=_RECURSIVE | _PRIVATE)  # or later mounts would arrive unprotected
    with carried_into(namespace, tree, "/") as clone:
        os.fchdir(clone)
        _checked(libc().syscall(_PIVOT_ROOT.get(os.uname().machine, 41), b".", b"."), "pivot_root")
        unmount(".")  # the old root, which now lies on top


@contextlib.contextmanager
def carried_into(namespace: int, source: str, target: str) -> Iterator[int]:
    """Switch to a namespace, and mount at `target` there what is at `source` here."""
    flags = _CLONE_TREE | _WITH_SUBMOUNTS | os.O_CLOEXEC
    clone = _checked(libc().syscall(_OPEN_TREE, _HERE, os.fsencode(source), flags), "open_tree")
    try:
        switch(namespace)
        moved = libc().syscall(
            _MOVE_MOUNT, clone, b"", _HERE, os.fsencode(target), _FROM_DESCRIPTOR
        )
        _checked(moved, "move_mount")
        yield clone
    finally:
        os.close(clone)
