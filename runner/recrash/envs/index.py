"""Asks the user's own indexes for a package's files (the simple API: PEP 503, 691 and 700)."""

import base64
import contextlib
import http.client
import json
import netrc
import os
import re
import ssl
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from recrash.envs.installer import Uv
from recrash.envs.interpreters import canonical
from recrash.envs.settings import Settings, folder_of, user_settings
from recrash.model.errors import BadInput, CannotRun
from recrash.model.redactor import Redactor
from recrash.model.text import one_line

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


@dataclass(frozen=True, slots=True)
class _File:
    name: str
    uploaded: str | None = None


def upload_days(package: str) -> dict[Version, str | None]:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", package):
        raise BadInput(f"{one_line(package)!r} is not a package's name", "Give the name alone.")
    days: dict[Version, str | None] = {}
    for file in _files(canonical(package), user_settings()):
        if version := _version_of(file.name, canonical(package)):
            known = filter(None, (days.get(version), file.uploaded and file.uploaded[:10]))
            days[version] = max(known, default=None)
    if not days:
        raise BadInput(
            f"your package index has no release of {package}",
            "Check the name, and your uv or pip index settings.",
        )
    return days


def _version_of(filename: str, package: str) -> Version | None:
    with contextlib.suppress(ValueError):
        parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
        name, version = parse(filename)[:2]
        return version if name == package else None
    return None


def _files(package: str, settings: Settings) -> Iterator[_File]:
    sources = settings.sources
    for links in sources.find_links:
        yield from _listing(links, settings)
    if sources.no_index:
        return
    for index in (*sources.extra_indexes, sources.default_index or _default_of_uv(settings)):
        page = index if index in sources.flat else f"{index.rstrip('/')}/{package}/"
        files = [file for file in _listing(page, settings) if _version_of(file.name, package)]
        yield from files
        # As uv does: by default it installs only from the first index that has the name.
        if files and sources.strategy in (None, "first-index"):
            return


def _default_of_uv(settings: Settings) -> str:
    """Compiling no requirements at all has uv name the index that it would install from."""
    flags = ("--emit-index-url", "--no-header", "--offline", "--python", sys.executable)
    done = Uv(settings, lambda _: None)("pip", "compile", *flags, "-")
    found = re.search(r"(?m)^--index-url (\S+)", done.output)
    if not found:
        raise CannotRun(f"uv did not name its index:{done.tail()}", "Set UV_DEFAULT_INDEX.")
    return found[1]


def _listing(address: str, settings: Settings) -> list[_File]:
    try:
        folder = folder_of(address)
        if folder is None:
            return _files_on_page(_download(address, settings.variables))
        page = folder if folder.is_file() else folder / "index.html"
        if page.is_file():
            return _files_on_page(page.read_text(encoding="utf-8", errors="replace"))
        return [_File(path.name) for path in folder.glob("*")]
    except (OSError, ValueError, LookupError, TypeError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            return []
        raise CannotRun(
            Redactor().hide(f"cannot read {address}: {one_line(str(error), 300)}"),
            "Check the network, and your uv or pip index and proxy settings.",
        ) from error


def _files_on_page(page: str) -> list[_File]:
    if page.lstrip().startswith("{"):
        return [_File(f["filename"], f.get("upload-time")) for f in json.loads(page)["files"]]
    links = _Links()
    links.feed(page)
    return links.files


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[_File] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and (target := attributes.get("href")):
            name = unquote(urlsplit(target).path.rpartition("/")[2])
            self.files.append(_File(name, attributes.get("data-upload-time")))


def _download(address: str, variables: Mapping[str, str]) -> str:
    parts = urlsplit(address)
    host = parts.netloc.rpartition("@")[2]
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    request.add_header("Accept", _ACCEPT)
    if login := _login(address):
        token = base64.b64encode(login.encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    proxies = urllib.request.getproxies()
    if for_all := variables.get("ALL_PROXY") or proxies.get("all"):
        proxies = {"http": for_all, "https": for_all} | proxies
    trusted = variables.get("UV_INSECURE_HOST", "").split()
    context = _tls(variables, verify=host not in trusted and parts.hostname not in trusted)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler(proxies), urllib.request.HTTPSHandler(context=context)
    )
    with opener.open(request, timeout=float(variables.get("UV_HTTP_TIMEOUT") or 30)) as response:
        return str(response.read().decode(errors="replace"))


def _login(address: str) -> str | None:
    parts = urlsplit(address)
    if parts.username or parts.password:
        return f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    with contextlib.suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC")).authenticators(parts.hostname or ""):
            return f"{entry[0]}:{entry[2]}"
    return None


def _tls(variables: Mapping[str, str], verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=variables.get("SSL_CERT_FILE") or None)
    if identity := variables.get("SSL_CLIENT_CERT"):
        context.load_cert_chain(identity)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
