"""What every page is rendered with: escaping, the assets, and their hashes."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from recrash.model.text import counted, duration_text, one_line, printable

_OUTPUT_SHOWN = 12_000  # characters, from the end


def rendered(template: str, helpers: Mapping[str, Any] | None = None, /, **values: object) -> str:
    """Render a template as a page. It, and each that it imports, can use the `helpers`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(counted=counted, duration=duration_text, one_line=one_line, tail=_tail)
    templates.globals.update(helpers or {})
    page = templates.get_template(template).render(values)
    # ASCII with character references means the same in every locale that it is printed in.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def asset(name: str) -> str:
    """Return a style or a script. Each is ASCII, since character references do not work in one."""
    return (files(__package__) / "templates" / name).read_text(encoding="ascii")


def source_hash(text: str) -> str:
    """Return the hash by which a Content-Security-Policy allows this style or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else printable("" if value is None else str(value))


def _tail(output: str) -> str:
    if len(output) <= _OUTPUT_SHOWN:
        return output
    return f"[{len(output) - _OUTPUT_SHOWN:,} characters before this]\n{output[-_OUTPUT_SHOWN:]}"
