"""Finding the examples in Markdown pages."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/released/release_0_2_0"
RECIPE_PAGES = sorted([*ROOT.glob("egs/*/TTS/*/README.md"), *ROOT.glob("egs/*/TTS/RESULTS.md")])
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *RECIPE_PAGES]

_BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")
_ARGUMENTS = r"""((?:[^\n'"#&|<\\]|\\\n|'[^']*'|"[^"]*")*)"""


def python_blocks(text):
    return [code for language, code in _BLOCK.findall(text) if language == "python"]


def files_in(text):
    """The Python blocks whose first line names a file, which are the guide's example model."""
    return dict(found.groups() for code in python_blocks(text) if (found := re.match(r"(?s)# (\S+\.py)\n(.*)", code)))


def calls(text, program):
    """The words of each call in a shell block. `program` is a pattern. Optional parts in brackets are included."""
    shell = "".join(code for language, code in _BLOCK.findall(text) if language in ("", "bash"))
    found = re.findall(rf"(?m)(?:^ *|&& |\| )({program}) {_ARGUMENTS}", shell)
    return [[name, *shlex.split(re.sub(r"\\\n|\[(?=--)|(?<=\w)\](?= |$)", " ", words))] for name, words in found]


def mentions(text):
    """The commands that the prose shows, often without their required flags."""
    return re.findall(r"`(tts-core [a-z][^`]*)`", _BLOCK.sub("", text))


def listed_names(text):
    """Each module of tts_core with its names, from the table of the Python API's page."""
    table = text.partition("| module of `tts_core` |")[2].partition("\n\n")[0]
    rows = re.findall(r"(?m)^\| `([\w.]+)` \| ([^|]*)\|", table)
    return [(f"tts_core.{module}", re.findall(r"`(\w+)`", names)) for module, names in rows]
