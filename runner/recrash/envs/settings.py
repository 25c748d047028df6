"""The user's own indexes, proxy and certificates.

uv reads its settings by itself, but none of pip's. Where uv's are silent, pip's fill in.
"""

import configparser
import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from recrash.envs import uv_config
from recrash.envs.uv_config import Table, is_yes, system_config_folders, user_config_folder
from recrash.model.patterns import regex

# pip's name for a setting -> the variables that tell uv, of which the first is the one we set.
_CONNECTION = {
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy"),
    "trusted-host": ("UV_INSECURE_HOST",),
    "timeout": ("UV_HTTP_TIMEOUT",),
    "default-timeout": ("UV_HTTP_TIMEOUT",),
}
# These would aim uv at another interpreter, or change what is installed with no trace in the key.
_MISLEADING = frozenset(
    {
        *("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME", "PYTHONPATH", "PYTHONPYCACHEPREFIX"),
        *("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_MANAGED_PYTHON", "UV_NO_MANAGED_PYTHON"),
        *("UV_OVERRIDE", "UV_EXCLUDE", "UV_RESOLUTION", "UV_PRERELEASE", "UV_VENV_SEED"),
        *("UV_NO_EDITABLE", "UV_NO_BUILD_ISOLATION", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY"),
    }
)
_SOURCE_OR_CONNECTION = regex(
    r"UV_(?!RUN_)\w+|PIP_(\w*INDEX\w*|FIND_LINKS|CONFIG_FILE|\w*CERT|PROXY|TRUSTED_HOST)"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_FILE|SSL_CLIENT_CERT|REQUESTS_CA_BUNDLE"
    r"|NETRC|XDG_CONFIG_HOME"
)


@dataclass(frozen=True)
class Sources:
    """Where packages come from."""

    default_index: str | None = None  # None is the public one
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    strategy: str | None = None
    flat: tuple[str, ...] = ()  # the indexes that list all their files on one page


@dataclass(frozen=True)
class Settings:
    sources: Sources
    # The whole environment for uv. Not flags: an address may hold a password, and `ps` shows flags.
    variables: Mapping[str, str]


def user_settings() -> Settings:
    pip, own = _pip_settings(), _uv_sources()
    variables = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    for setting, names in _CONNECTION.items():
        if pip.get(setting) and not any(variables.get(name) for name in names):
            variables[names[0]] = _for_uv(setting, pip[setting])
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        variables.setdefault("SSL_CERT_FILE", bundle)
    lent = _lent_by_pip(pip, own)
    for name, value in (
        ("UV_DEFAULT_INDEX", lent.default_index),
        ("UV_INDEX", " ".join(lent.extra_indexes)),
        ("UV_FIND_LINKS", ",".join(lent.find_links)),
        ("UV_INDEX_STRATEGY", lent.strategy),
    ):
        if value:
            variables[name] = value
    sources = Sources(
        own.default_index or lent.default_index,
        own.extra_indexes or lent.extra_indexes,
        own.find_links or lent.find_links,
        own.no_index or lent.no_index,
        own.strategy or lent.strategy,
        own.flat,
    )
    return Settings(sources, variables)


def network_variables() -> dict[str, str]:
    """Return this shell's variables that say where packages come from, and how to get there."""
    chosen = sorted(filter(_SOURCE_OR_CONNECTION.fullmatch, os.environ.keys() - _MISLEADING))
    return {name: os.environ[name] for name in chosen if os.environ[name]}


def may_download_python() -> bool:
    """Tell whether the user's uv settings allow recrash to download a Python.

    `manual` counts as no, though uv itself would then allow the `uv python install` that recrash
    runs.
    """
    in_files = (table.get("python-downloads") for table in uv_config.tables())
    chosen = os.environ.get("UV_PYTHON_DOWNLOADS") or next(filter(None, in_files), "")
    return str(chosen).lower() not in ("never", "manual", "false", "0")


def folder_of(address: str) -> Path | None:
    """Return the path that an address stands for, if it is on this machine."""
    if address.startswith("file:"):
        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address).expanduser()


def _lent_by_pip(pip: Mapping[str, str], own: Sources) -> Sources:
    if own.default_index or own.no_index:
        return Sources()
    default = pip.get("index-url") or None
    if own.extra_indexes:
        return Sources(default)
    extras = _that_exist(pip.get("extra-index-url", ""))
    return Sources(
        default,
        extras,
        () if own.find_links else _that_exist(pip.get("find-links", "")),
        is_yes(pip.get("no-index")),
        # pip takes the best version from any index. uv would stop at the first that has the name.
        "unsafe-best-match" if extras and not own.strategy else None,
    )


def _that_exist(addresses: str) -> tuple[str, ...]:
    """Return the addresses without folders that are missing, which pip skips and uv stops at."""
    folders = {address: folder_of(address) for address in addresses.split()}
    return tuple(
        folder.absolute().as_uri() if folder else address
        for address, folder in folders.items()
        if folder is None or folder.exists()
    )


def _for_uv(setting: str, value: str) -> str:
    if setting.endswith("timeout"):
        return value.partition(".")[0]
    return os.path.expanduser(value) if setting.endswith("cert") else " ".join(value.split())


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for file in _pip_files():
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8")
    sections = filter(parser.has_section, ("global", "install"))
    pairs = [pair for section in sections for pair in parser.items(section)]
    pairs += [(k[4:], value) for k, value in os.environ.items() if k.startswith("PIP_") and value]
    return {name.lower().replace("_", "-").lstrip("-"): value.strip() for name, value in pairs}


def _pip_files() -> Iterator[Path]:
    """Yield pip's configuration files in pip's own order, in which a later one wins."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return
    yield from (folder / "pip" / "pip.conf" for folder in system_config_folders())
    yield Path("/etc/pip.conf")
    yield Path("/Library/Application Support/pip/pip.conf")
    if not (chosen and os.path.exists(chosen)):
        yield Path.home() / ".pip" / "pip.conf"
        yield user_config_folder() / "pip" / "pip.conf"
        yield Path.home() / "Library" / "Application Support" / "pip" / "pip.conf"
    yield Path(os.environ.get("VIRTUAL_ENV") or sys.prefix) / "pip.conf"
    if chosen:
        yield Path(chosen)


def _uv_sources() -> Sources:
    layers = [_uv_variables()]
    for table in uv_config.tables():
        # uv will say what is wrong with its own file.
        with contextlib.suppress(TypeError, AttributeError, KeyError):
            layers += [_uv_table(table.get("pip", {})), _uv_table(table)]
    return Sources(
        next((layer.default_index for layer in layers if layer.default_index), None),
        tuple(index for layer in layers for index in layer.extra_indexes),
        tuple(links for layer in layers for links in layer.find_links),
        any(layer.no_index for layer in layers),
        next((layer.strategy for layer in layers if layer.strategy), None),
        tuple(index for layer in layers for index in layer.flat),
    )


def _uv_variables() -> Sources:
    get = os.environ.get
    default = get("UV_DEFAULT_INDEX") or get("UV_INDEX_URL")
    extras = f"{get('UV_INDEX', '')} {get('UV_EXTRA_INDEX_URL', '')}".split()
    return Sources(
        _named_index(default) if default else None,
        tuple(map(_named_index, extras)),
        tuple(filter(None, get("UV_FIND_LINKS", "").split(","))),
        strategy=get("UV_INDEX_STRATEGY"),
    )


def _uv_table(table: Table) -> Sources:
    indexes = [index for index in table.get("index", ()) if not index.get("explicit")]
    by_address = {_signed_in(index.get("name"), index["url"]): index for index in indexes}
    defaults = [address for address, index in by_address.items() if index.get("default")]
    return Sources(
        next(iter(defaults), table.get("index-url")),
        (*(a for a in by_address if a not in defaults), *table.get("extra-index-url", ())),
        tuple(table.get("find-links", ())),
        bool(table.get("no-index")),
        table.get("index-strategy"),
        tuple(address for address, index in by_address.items() if index.get("format") == "flat"),
    )


def _named_index(text: str) -> str:
    found = re.fullmatch(r"([\w.-]+)=(.+)", text)
    return _signed_in(found[1], found[2]) if found else text


def _signed_in(name: str | None, address: str) -> str:
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if not (user or password):
        return address
    return address.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)
