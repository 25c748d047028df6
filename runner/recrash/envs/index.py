"""Asks the user's own indexes for a package's files (the simple API: PEP 503, 691 and 700)."""

import contextlib
import os
import re
import ssl
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import requests
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    ProjectPage,
    RepositoryPage,
    UnsupportedRepoVersionError,
)
from requests.adapters import HTTPAdapter, Retry
from requests.utils import should_bypass_proxies

from recrash.envs.settings import Settings, folder_of, user_settings
from recrash.envs.uv import Uv
from recrash.model.errors import BadInput, CannotRun
from recrash.model.redactor import Redactor
from recrash.model.text import one_line

_TRANSIENT_STATUSES = (403, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class IndexFile:
    name: str
    uploaded: str | None = None
    is_yanked: bool = False
    requires_python: str | None = None
    url: str | None = None


def files_by_version(package: str) -> dict[Version, list[IndexFile]]:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", package):
        raise BadInput(f"{one_line(package)!r} is not a package's name", "Give the name alone.")
    found: dict[Version, list[IndexFile]] = {}
    for file in _files(canonicalize_name(package), user_settings()):
        if version := _version_of(file.name, canonicalize_name(package)):
            found.setdefault(version, []).append(file)
    if not found:
        raise BadInput(
            f"your package index has no release of {package}",
            "Check the name, and your uv or pip index settings.",
        )
    return found


def download(url: str) -> bytes:
    """Return the content at a URL or a local path, or raise OSError."""
    if folder := folder_of(url):
        return folder.read_bytes()
    response = _get(url, user_settings().variables)
    response.raise_for_status()
    return response.content


def _version_of(filename: str, package: str) -> Version | None:
    with contextlib.suppress(ValueError):
        parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
        name, version = parse(filename)[:2]
        return version if name == package else None
    return None


def _files(package: str, settings: Settings) -> Iterator[IndexFile]:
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
    """Return the index that uv would install from, which it names when it compiles no input."""
    flags = ("--emit-index-url", "--no-header", "--offline", "--python", sys.executable)
    done = Uv(settings, lambda _: None)("pip", "compile", *flags, "-")
    found = re.search(r"(?m)^--index-url (\S+)", done.output)
    if not found:
        raise CannotRun(f"uv did not name its index:{done.tail()}", "Set UV_DEFAULT_INDEX.")
    return found[1]


def _listing(address: str, settings: Settings) -> list[IndexFile]:
    try:
        folder = folder_of(address)
        if folder is None:
            return _remote_listing(address, settings.variables)
        page = folder if folder.is_file() else folder / "index.html"
        if page.is_file():
            return _links_in(page.read_bytes())
        return [IndexFile(path.name, url=str(path)) for path in folder.glob("*")]
    except (OSError, ValueError, UnsupportedRepoVersionError) as error:
        raise CannotRun(
            Redactor().hide(f"cannot read {address}: {one_line(str(error), 300)}"),
            "Check the network, and your uv or pip index and proxy settings.",
        ) from error


def _links_in(html: bytes, base: str | None = None) -> list[IndexFile]:
    """Return the files that a page links to, named by their addresses.

    On a page for --find-links, a link's text can be anything.
    """
    return [
        IndexFile(
            unquote(os.path.basename(urlsplit(link.url).path)),
            link.get_str_attrib("data-upload-time"),
            "data-yanked" in link.attrs,
            link.get_str_attrib("data-requires-python"),
            link.url,
        )
        for link in RepositoryPage.from_html(html, base).links
    ]


def _get(address: str, variables: Mapping[str, str]) -> requests.Response:
    """Fetch an address with the user's proxy and certificates, and retry a busy index.

    An index that is busy answers 503, or even 403, and a moment later serves the page.
    """
    parts, trusted = urlsplit(address), variables.get("UV_INSECURE_HOST", "").split()
    is_trusted = parts.netloc.rpartition("@")[2] in trusted or parts.hostname in trusted
    authorities = variables.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
    proxy = None if should_bypass_proxies(address, None) else variables.get("ALL_PROXY")
    retry = Retry(
        3,
        connect=0,
        status_forcelist=_TRANSIENT_STATUSES,
        backoff_factor=0.4,
        raise_on_status=False,
    )
    if is_trusted:  # for good, since threads cannot each put the filters back
        warnings.filterwarnings("ignore", f"Unverified HTTPS .*'{re.escape(parts.hostname or '')}'")
    with requests.Session() as session:
        session.mount(f"{parts.scheme}://", HTTPAdapter(max_retries=retry))
        return session.get(
            address,
            headers={"Accept": ACCEPT_JSON_PREFERRED},
            proxies={"all": proxy} if proxy else None,
            verify=not is_trusted and (authorities or True),
            cert=variables.get("SSL_CLIENT_CERT"),
            timeout=float(variables.get("UV_HTTP_TIMEOUT") or 30),
        )


def _remote_listing(address: str, variables: Mapping[str, str]) -> list[IndexFile]:
    response = _get(address, variables)
    if response.status_code == 404:
        return []
    response.raise_for_status()
    if "json" not in response.headers.get("Content-Type", ""):
        return _links_in(response.content, response.url)
    return [
        IndexFile(
            f.filename,
            f.upload_time.isoformat() if f.upload_time else None,
            f.is_yanked,
            f.requires_python,
            f.url,
        )
        for f in ProjectPage.from_json_data(response.json(), response.url).packages
    ]
