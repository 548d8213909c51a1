import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, write_text

_PACKAGE = Path(__file__).resolve().parents[1]
_EGS = _PACKAGE / "egs" if (_PACKAGE / "egs").is_dir() else _PACKAGE.parent / "egs"  # in a wheel, or in a checkout
_RECIPES = {f"{path.parts[-4]}/{path.parts[-2]}": path.parent for path in sorted(_EGS.glob("*/TTS/*/run.sh"))}
_RECIPE_HELP = f"One of {', '.join(_RECIPES)}. The manual and the recipes are in docs/ and egs/ of {_EGS.parent}"
_FILES = (
    "README.md",
    "*.py",
    "*.sh",
    "local/*.py",
    "local/*.sh",
    "local/*.txt",
    "local/*.json",
)  # not the outputs of runs
# The scripts fall back on the checkout's environment, in a line of their own or before a command.
_OF_CHECKOUT = re.compile(r"^(PATH=.*/\.venv/bin|# shellcheck source=).*\n|PATH=.*/\.venv/bin ", re.MULTILINE)


@dataclass(frozen=True)
class Flags:
    """Write a working copy of a recipe. It keeps its data beside itself, in DIR/../data and DIR/../download."""

    recipe: Annotated[Positional[str], arg(metavar="CORPUS/MODEL", help=_RECIPE_HELP)]
    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """A new or empty folder, such as my-voice/f5_tts."""


def run(flags: Flags) -> None:
    name = "/".join(part for part in Path(flags.recipe.lower()).parts if part not in ("egs", "tts"))
    if name not in _RECIPES:
        raise UserError(f"there is no recipe {flags.recipe!r}: choose from {', '.join(_RECIPES)}")
    source, folder = _RECIPES[name], flags.folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{flags.folder} exists already: choose a new or empty folder")
    for path in (path for pattern in _FILES for path in source.glob(pattern)):
        copy, text = folder / path.relative_to(source), read_text(path)
        write_text(copy, _without_links(text, source) if path.suffix == ".md" else _OF_CHECKOUT.sub("", text))
        if path.suffix == ".sh":
            mode = copy.stat().st_mode
            copy.chmod(mode | (mode & 0o444) >> 2)  # add execute permission wherever there is read permission

    data = folder.parent / "data"
    print(f"Wrote {name} to {folder}. It keeps its data in {data}, which recipes of one corpus can share.")
    if data.exists():
        print("That folder exists already: unless it is this corpus's, give both scripts another --data-dir.")
    prepare = "./prepare.sh --metadata FILE --language CODE" if name.startswith("custom/") else "./prepare.sh"
    print(f"With this environment active, run:\n  cd {shlex.quote(str(folder))}\n  {prepare} && ./run.sh")


def _without_links(readme: str, folder: Path) -> str:
    """Names each linked page instead, since the copy must outlive this installation, and may go to another machine."""

    def named(link: re.Match[str]) -> str:
        return f"{link[1]} (`{(folder / link[2]).resolve().relative_to(_EGS.parent)}`)"

    text = re.sub(r"\[([^][]*)\]\((\.\./[^)#]+)[^)]*\)", named, readme)
    return f"{text}\nThe pages under `docs/` and `egs/` come with tts-core: `tts-core new --help` says where.\n"
