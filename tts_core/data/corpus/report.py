"""The reports of a corpus import: rejected rows and statistics."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tts_core.base.tsv import write_tsv
from tts_core.data.corpus.rows import Row

if TYPE_CHECKING:
    from lhotse.cut import Cut

RARE_BELOW = 5
_MAX_LISTED = 40


def write_rejected(path: Path, rows: Iterable[Row], earlier: Iterable[Mapping[str, str]] = ()) -> None:
    """`earlier` holds rows of such a file that are to stay."""
    header = ["line", "audio", "cause", "detail", "text", "file", "recording", "start", "end"]
    table: list[list[object]] = [[row.get(name, "") for name in header] for row in earlier]
    for row in rows:
        assert row.fault
        name, excerpt = row.audio or row.id or "", row.fault.excerpt or ("", "", "")
        table.append([row.line, name, row.fault.cause, row.fault.detail, row.text, row.source, *excerpt])
    write_tsv(path, header, table)


def count_causes(rows: Iterable[Row]) -> list[tuple[str, int]]:
    """Returns each cause of rejection with its count, the most common first."""
    return Counter(row.fault.cause for row in rows if row.fault).most_common()


def describe(cuts: "Sequence[Cut]") -> str:
    durations_s = np.array([cut.duration for cut in cuts])
    speakers = Counter(cut.supervisions[0].speaker for cut in cuts)
    unknown = speakers.pop(None, 0)
    languages = Counter(cut.supervisions[0].language for cut in cuts)
    by_language = ", ".join(f"{code or 'not given'} ({count})" for code, count in languages.most_common())
    quantiles = np.percentile(durations_s, [0, 5, 50, 95, 100])
    spread = zip(["min", "5%", "median", "95%", "max"], quantiles, strict=True)
    rates = Counter(cut.sampling_rate for cut in cuts).most_common()
    characters = Counter(char for cut in cuts for char in cut.supervisions[0].text)
    rare = sorted((count, char) for char, count in characters.items() if count < RARE_BELOW)
    listed = [f"{_visible(char)} ({count})" for count, char in rare[:_MAX_LISTED]]
    if len(rare) > _MAX_LISTED:
        listed.append(f"and {len(rare) - _MAX_LISTED} more")
    return "\n".join(
        [
            f"hours: {durations_s.sum() / 3600:.2f} ({durations_s.sum() / 60:.1f} minutes)",
            f"speakers: {len(speakers)}" + (f" (not given for {unknown} of {len(cuts)} cuts)" if unknown else ""),
            *([f"languages: {by_language}"] if any(languages) else []),
            "durations: " + ", ".join(f"{name} {value:.2f} s" for name, value in spread),
            "sample rates: " + ", ".join(f"{rate} Hz ({count})" for rate, count in rates),
            f"rare characters (under {RARE_BELOW} uses, of {len(characters)} in all): {' '.join(listed) or 'none'}",
        ]
    )


def _visible(char: str) -> str:
    """Returns the character, or its code point if it is a space, a control character or a combining mark."""
    return f"U+{ord(char):04X}" if unicodedata.category(char)[0] in "ZCM" else char
