"""The voices that have been trained, by the page or in a terminal: their speech, their scores and their downloads."""

import io
import json
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from starlette.types import ASGIApp

from tts_core.base.errors import UserError
from tts_core.base.files import read_text
from tts_core.server.config import ServeFlags
from tts_core.server.openai_api import make_app
from tts_core.server.service import Service
from tts_core.server.voices import Voices
from tts_core.studio import jobs
from tts_core.studio.project import Project


@dataclass(frozen=True)
class Version:
    folder: Path
    exported_at: float
    title: str
    """Begins the names of its downloads, such as my-voice-2."""

    def speech_api(self) -> ASGIApp:
        return _served(self)

    def scores(self) -> list[str]:
        paths = (self.folder / "infer" / name / "score.json" for name in ("sentences", "test"))
        return next((in_plain_words(json.loads(read_text(path))) for path in paths if path.exists()), [])

    def as_bundle(self) -> bytes:
        return _zipped(self.folder / "export", f"{self.title}-bundle")

    def for_piper(self) -> bytes:
        bundle, graph = self.folder / "export", self.folder / "piper/voice.onnx"
        once = ("tts-core", "once", "--needs", bundle, "--makes", graph, "--")
        jobs.run(self.folder.parent, *once, "tts-core", "export-onnx", "--model", bundle, "--output", graph)
        return _zipped(graph.parent, f"{self.title}-piper")


def versions_of(project: Project) -> list[Version]:
    """Returns the oldest first."""
    configs = sorted(project.recipe.glob("*/export/config.json"), key=lambda path: (len(str(path)), path))
    return [
        Version(path.parents[1], path.stat().st_mtime, f"{project.root.name}-{number}")
        for number, path in enumerate(configs, 1)
    ]


def find_version(project: Project, name: str) -> Version:
    if version := next((each for each in versions_of(project) if each.folder.name == name), None):
        return version
    raise UserError("that version of the voice is no longer there")


def in_plain_words(score: dict[str, Any]) -> list[str]:
    verdict, own = score.get("verdict") or {}, (score.get("speaker") or {}).get("voice_similarity")
    lines = [verdict.get("summary")]
    if score.get("wer") is not None:
        lines.append(f"Clarity: a speech recogniser got {max(round(100 - 100 * score['wer']), 0)} words in 100 right.")
    if score.get("voice_similarity") is not None:
        scale = f"the speaker's own recordings get {own:.2f}" if own else "1 is the most"
        lines.append(f"Likeness to the speaker: {score['voice_similarity']:.2f}, where {scale}.")
    if score.get("quality") is not None:
        lines.append(f"Sound: a model predicts that listeners would give it {score['quality']:.1f} out of 5.")
    lines += [f"{each['text']} {each['advice']}" for each in verdict.get("findings", ())]
    return list(filter(None, lines))


@lru_cache(maxsize=2)
def _served(version: Version) -> ASGIApp:
    flags = ServeFlags(model=[f"voice={version.folder / 'export'}"])
    return make_app(Service(Voices.load(flags), flags), None)


def _zipped(folder: Path, name: str) -> bytes:
    """It unpacks into a folder `name`, since a bundle and Piper's files each have a tokens.txt of their own."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(folder.rglob("[!.]*")):
            archive.write(path, name / path.relative_to(folder))
    return buffer.getvalue()
