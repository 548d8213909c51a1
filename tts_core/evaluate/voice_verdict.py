"""Whether a scored voice is far worse than it should be, and the likely cause."""

from collections.abc import Iterator, Mapping
from typing import Any

from tts_core.evaluate.verdicts import Finding, Verdict

_CER_MARGIN, _QUALITY_MARGIN = 0.15, 1.0
_HIGH_CER, _LOW_QUALITY = 0.25, 2.5  # where there is no recording to compare with
_UNTELLING_CER = 0.5
_NAMES = {"floor": "the floor", "recording": "the recordings", "original": "the originals"}

Row = Mapping[str, Any]


def judge_voice(overview: Row, corpus: Verdict | None = None) -> Verdict:
    """`overview` is a `summary` of the scores, and `corpus` the verdict on what the voice was trained on."""
    faults = _faults(overview, corpus)
    findings = [Finding(topic, "poor", text, advice) for topic, text, advice in faults]
    for kind in ("speaker", "language") if not faults else ():  # good ones may hide a bad one in the mean
        for name, own in overview[f"by_{kind}"].items():
            for topic, text, advice in _faults(own, corpus):
                findings.append(Finding(topic, "poor", f"{kind.capitalize()} {name}: {text}", advice))
    if not findings and (overview["cer"] or 0) > _UNTELLING_CER:
        text = "The recogniser follows the recordings hardly better than the voice."
        unknown = Finding("words", "fair", text, "Check --language, try a larger model as --asr, and listen.")
        return Verdict("fair", "The scores cannot show whether this voice can be understood.", [unknown])
    if not findings:
        return Verdict("good", "The scores show no grave fault.", [])
    return Verdict("poor", f"{'This' if faults else 'Part of this'} voice is far worse than it should be.", findings)


def _faults(row: Row, corpus: Verdict | None) -> list[tuple[str, str, str]]:
    """Returns the topic, the text and the advice of each. One cause explains them all, so only the last has advice."""
    baseline = next((name for name in _NAMES if row[name]), None)
    found = list(_shortfalls(row, row[baseline] if baseline else {}, _NAMES.get(baseline or "", "")))
    cause = _cause(row, corpus)
    if not found and row["floor"] and row["recording"]:
        shortfalls = _shortfalls(row["floor"], row["recording"], _NAMES["recording"])
        found = [(topic, f"Even the floor falls short. {text}") for topic, text in shortfalls]
        cause = "The likely cause is the vocoder: train it for longer, or use another."
    return [(topic, text, cause if (topic, text) == found[-1] else "") for topic, text in found]


def _shortfalls(row: Row, baseline: Row, name: str) -> Iterator[tuple[str, str]]:
    if (cer := row["cer"]) is not None:
        text = f"The speech is hard to understand: the recogniser gets {cer:.0%} of its characters wrong"
        if (least := baseline.get("cer")) is not None:
            if cer > least + _CER_MARGIN:
                yield "words", f"{text}, and {least:.0%} of those of {name}."
        elif cer > _HIGH_CER:
            yield "words", f"{text}. In a language that it knows poorly, many of those may be its own errors."
    if (quality := row["quality"]) is not None:
        text = f"The speech sounds poor: its predicted quality is {quality:.1f} of 5"
        if (most := baseline.get("quality")) is not None:
            if quality < most - _QUALITY_MARGIN:
                yield "quality", f"{text}, against {most:.1f} for {name}."
        elif quality < _LOW_QUALITY:
            yield "quality", f"{text}."


def _cause(row: Row, corpus: Verdict | None) -> str:
    counts, recording = row["counts"], row["recording"] or {}
    if 10 * (lost := sum(counts.values()) - counts["ok"]) > sum(counts.values()):
        return f"The likely cause is that {lost} of the outputs failed, are missing or were cut short."
    if corpus and corpus.findings:
        return f"The likely cause is the corpus. {corpus.findings[0].text} {corpus.findings[0].advice}"
    if not corpus and any(_shortfalls({"cer": None, "quality": None, **recording}, {}, "")):
        return "The likely cause is the recordings, which score poorly themselves: see the corpus's page."
    return "The likely cause is too little training: raise --max-steps, or bring more speech."
