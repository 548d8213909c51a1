"""What a prepared corpus holds, and what was left out of it. This reads manifests as plain JSON, without torch."""

import json
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tts_core.audio.reading import mono, read_part
from tts_core.base.errors import UserError
from tts_core.base.files import read_text
from tts_core.base.tsv import read_tsv
from tts_core.data.config import DataConfig
from tts_core.data.corpus.alignment import sound_frames
from tts_core.data.corpus.rows import Excerpt
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts

MAX_LISTED = 25
"""How many clips are shown for each cause. The tables on disk have them all."""
MAX_EXCERPT_S = 30
_SAMPLED_CUTS, _SAMPLED_OF_A_SPEAKER = 100, 10
_MAX_SPEAKERS = 20


class Clip(NamedTuple):
    name: str
    text: str
    detail: str
    excerpt: Excerpt | None


@dataclass
class Sample:
    """A cut whose sound is measured."""

    clip: Clip
    duration_s: float
    speaker: str | None
    is_random: bool
    """False if it was taken only to have enough of its speaker."""
    cleaning: str | None = None
    """What cleaning did to it: "room" or "level"."""
    cleaned: Excerpt | None = None


@dataclass
class Group:
    """The clips that share a cause."""

    listed_in: Path | None
    count: int = 0
    first: list[Clip] = field(default_factory=list)


@dataclass
class Overview:
    durations_s: dict[str, list[float]] = field(default_factory=dict)
    """Of all imported cuts, by split."""
    used_s: dict[str, list[float]] = field(default_factory=dict)
    """Of those that are not left out."""
    speakers: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """The durations of each speaker's cuts."""
    sample_rates: Counter[int] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)
    """The first cuts, which are in random order, and the first of each speaker."""
    left_out: dict[str, Group] = field(default_factory=dict)
    in_doubt: dict[str, Group] = field(default_factory=dict)
    is_aligned: bool = False
    sound_frames: dict[str | None, list[int]] = field(default_factory=dict)
    is_adapted: bool | None = None
    """Whether the voice will start from a pretrained model, if the recipe has recorded that."""

    def largest_speakers(self) -> list[str]:
        """Returns the speakers that are reported one by one. A single speaker is the corpus itself."""
        ranked = sorted(self.speakers, key=lambda name: -sum(self.speakers[name]))
        return ranked[:_MAX_SPEAKERS] if len(ranked) > 1 else []


def survey(data_dir: Path) -> Overview:
    overview = Overview()
    if (rejected := data_dir / "corpus/rejected.tsv").is_file():
        for row in read_tsv(rejected):
            name = f"{Path(row['audio']).name} ({Path(row['file']).name}, line {row['line']})"
            clip = Clip(name, row["text"], _without_folders(row), _listed_excerpt(row, "recording"))
            _add(overview.left_out, row["cause"], clip, rejected)
    out_of_range = []
    ids: dict[str, list[str]] = {split: [] for split in SPLITS}
    for split in SPLITS:
        durations_s = overview.durations_s.setdefault(split, [])
        for cut in read_cuts(manifest_path(data_dir / "cuts", split)).entries():
            durations_s.append(cut["duration"])
            ids[split].append(cut["id"])
            _describe_cut(overview, cut)
            if (
                split != "test"
                and not DataConfig.filter_min_duration <= cut["duration"] <= DataConfig.filter_max_duration
            ):
                out_of_range.append(cut)
    unaligned = _add_suspects(overview, data_dir / "aligned/suspects.tsv")
    for cut in (cut for cut in out_of_range if cut["id"] not in unaligned):
        is_long = cut["duration"] > DataConfig.filter_max_duration
        detail = f"{cut['duration']:.2f} s; training's --filter-{'max' if is_long else 'min'}-duration sets the limit"
        _add(overview.left_out, "too long" if is_long else "too short", _clip(cut, detail))
    unused = unaligned | {cut["id"] for cut in out_of_range}
    for split, durations_s in overview.durations_s.items():
        overview.used_s[split] = [
            each for name, each in zip(ids[split], durations_s, strict=True) if name not in unused
        ]
    reported = overview.largest_speakers()
    overview.samples = [each for each in overview.samples if each.is_random or each.speaker in reported]
    _add_cleaning(overview, data_dir / "cleaned")
    if overview.is_aligned and (aligned := manifest_path(data_dir / "aligned", "train")).is_file():
        overview.sound_frames = sound_frames(aligned)
    if (start := data_dir / "start.json").is_file():
        overview.is_adapted = json.loads(read_text(start))["kind"] in ("base", "bundle")
    return overview


def load_excerpt(excerpt: Excerpt | None, max_s: float = MAX_EXCERPT_S) -> tuple[np.ndarray, int] | None:
    """Returns the excerpt's beginning as mono samples, and their rate, or None if it cannot be read."""
    if not excerpt:
        return None
    try:
        samples, rate = read_part(excerpt.path, excerpt.start_s, min(excerpt.end_s - excerpt.start_s, max_s))
    except (UserError, OSError):
        return None
    return (np.nan_to_num(mono(samples)), rate) if len(samples) else None


def _without_folders(row: dict[str, str]) -> str:
    """Returns a rejected row's detail without the names of the user's folders, since the page is made to be shared."""
    detail = row["detail"]
    folders = {str(Path(row.get(column, "")).parent) for column in ("recording", "audio", "file")} - {".", "/"}
    for folder in sorted(folders, key=len, reverse=True):
        detail = detail.replace(f"{folder}/", "")
    return re.sub(r"(?<![^\s'\"(])/(?:[^/\s]+/)+", "", detail)


def _describe_cut(overview: Overview, cut: dict[str, Any]) -> None:
    named = (str(each["speaker"]) for each in cut.get("supervisions", []) if each.get("speaker"))
    if speaker := next(named, None):
        overview.speakers[speaker].append(cut["duration"])
    if recording := cut.get("recording"):
        overview.sample_rates[recording["sampling_rate"]] += 1
        is_random = overview.sample_rates.total() <= _SAMPLED_CUTS
        if is_random or (speaker and len(overview.speakers[speaker]) <= _SAMPLED_OF_A_SPEAKER):
            overview.samples.append(Sample(_clip(cut), cut["duration"], speaker, is_random))


def _add_cleaning(overview: Overview, folder: Path) -> None:
    samples = {each.clip.name: each for each in overview.samples}
    for path in filter(Path.is_file, (manifest_path(folder, split) for split in SPLITS)):
        for cut in read_cuts(path).entries():
            if (sample := samples.get(cut["id"])) and (cleaning := cut.get("custom", {}).get("cleaned")):
                sample.cleaning, sample.cleaned = cleaning, _excerpt(cut)


def _add_suspects(overview: Overview, path: Path) -> set[str]:
    """Adds the aligner's verdicts, unless they are those of an earlier corpus. Returns the ids that it left out."""
    num_cuts = sum(map(len, overview.durations_s.values()))
    overview.is_aligned = path.is_file() and sum(1 for _ in read_tsv(path)) == num_cuts
    left_out = set()
    for row in read_tsv(path) if overview.is_aligned else ():
        if row["note"]:
            verdict, _, cause = row["note"].partition(": ")
            if math.isfinite(float(row["misfit"])):
                cause, separator, cure = cause.partition("; ")
                detail = f"misfit {row['misfit']}{separator}{cure}"
            else:  # these reasons name words and tokens, so each would make a group of its own
                cause, detail = "cannot be aligned", cause
            clip = Clip(row["id"], row["text"], detail, _listed_excerpt(row, "audio"))
            _add(overview.left_out if verdict == "left out" else overview.in_doubt, cause, clip, path)
            if verdict == "left out":
                left_out.add(row["id"])
    return left_out


def _add(groups: dict[str, Group], cause: str, clip: Clip, listed_in: Path | None = None) -> None:
    group = groups.setdefault(cause, Group(listed_in))
    group.count += 1
    if group.count <= MAX_LISTED:
        group.first.append(clip)


def _clip(cut: dict[str, Any], detail: str = "") -> Clip:
    text = " ".join(each.get("text") or "" for each in cut.get("supervisions", []))
    return Clip(cut["id"], text, detail, _excerpt(cut))


def _excerpt(cut: dict[str, Any]) -> Excerpt | None:
    sources = cut.get("recording", {}).get("sources", [])
    if not sources or sources[0]["type"] != "file":
        return None
    return Excerpt(Path(sources[0]["source"]), cut["start"], cut["start"] + cut["duration"])


def _listed_excerpt(row: dict[str, str], column: str) -> Excerpt | None:
    """Tables from before the times were listed have no such columns."""
    if not row.get(column) or not row.get("end"):
        return None
    return Excerpt(Path(row[column]), float(row["start"]), float(row["end"]))
