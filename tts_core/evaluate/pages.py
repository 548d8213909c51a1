"""Static HTML pages that play the audio files around them."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from tts_core.base.files import write_text
from tts_core.evaluate.measures import MEASURES, Entry

MAX_ROWS = 200


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fills in a template. Every value is escaped, so that a user's text cannot become markup."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tts_core.evaluate"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    write_text(path, environment.get_template(template).render(values, caption=_caption))


def relative_url(path: Path, page_folder: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(path, page_folder)).as_posix()))


def _caption(entry: Entry) -> str:
    return " · ".join(
        f"{each.title} {each.show(entry[each.key])}" for each in MEASURES if entry.get(each.key) is not None
    )
