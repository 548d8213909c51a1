"""What the measures of a corpus mean for its voice, and what to do about them."""

from collections.abc import Iterator
from dataclasses import replace

from tts_core.audio.condition import VERY_ECHOING_S, VERY_NOISY_DB, Condition
from tts_core.data.corpus.overview import Overview
from tts_core.evaluate.corpus_sound import CorpusSound, Measures
from tts_core.evaluate.verdicts import GRADES, Finding, Grade, Verdict

# An alignment has to pass both parts of a limit to earn its grade, since fast speech alone passes the first.
_FIT_LIMITS: dict[Grade, tuple[float, float]] = {"hopeless": (0.4, 0.9), "poor": (0.25, 0.8)}
_UNEVEN_LEVELS_DB = 9
_LOW_QUALITY = 3.0
_MIN_CLIPS_OF_A_SPEAKER = 5
_MIN_S_TO_ADAPT, _MIN_S_FROM_SCRATCH = 30, 300
_SUMMARIES: dict[Grade, str] = {
    "good": "The recordings are good: nothing was found that would harm a voice.",
    "fair": "The recordings can give a usable voice, and better ones would give a better voice.",
    "poor": "The recordings are poor: expect a voice that sounds rough, or is hard to understand.",
    "hopeless": "This corpus cannot give a usable voice.",
}


def judge_corpus(overview: Overview, sound: CorpusSound) -> Verdict:
    findings = [*_findings(sound.whole, are_levels_comparable=not sound.speakers), *_amount(overview)]
    common = {each.topic: GRADES.index(each.grade) for each in findings}
    for name, measures in sound.speakers.items():
        for each in _findings(measures) if measures.num_measured >= _MIN_CLIPS_OF_A_SPEAKER else ():
            if GRADES.index(each.grade) > common.get(each.topic, 0):
                grade = min(each.grade, "poor", key=GRADES.index)  # the other speakers can still be trained
                findings.append(replace(each, grade=grade, text=f"Speaker {name}: {each.text}"))
    findings.sort(key=lambda each: -GRADES.index(each.grade))
    grade = findings[0].grade if findings else "good"
    summary = _SUMMARIES[grade] if findings or sound.clips else "No recording could be read, so none was judged."
    return Verdict(grade, summary + " The alignment has not been checked." * (not sound.whole.fit), findings)


def measures_in_words(measures: Measures) -> dict[str, str]:
    """Returns each measure by its title. One that was not taken is empty."""
    sound, fit, spread_db = measures.condition, measures.fit, measures.level_spread_db
    return {
        "speech above the noise": f"{sound.snr_db:.0f} dB" if sound else "",
        "echo": f"{sound.decay_s:.2f} s" if sound and sound.decay_s is not None else "",
        "spread of levels": "" if spread_db is None else f"{spread_db:.0f} dB",
        "band of the speech": f"{sound.band_hz / 1000:.1f} kHz" if sound else "",
        "predicted quality": "" if measures.quality is None else f"{measures.quality:.1f} of 5",
        "sounds at their shortest": f"{fit.at_minimum:.0%}" if fit else "",
    }


def _findings(measures: Measures, are_levels_comparable: bool = True) -> list[Finding]:
    """Several speakers may each be even, and still differ in level."""
    findings = list(_sound(measures.condition, "room" in measures.cleaning)) if measures.condition else []
    if not findings and measures.quality is not None and measures.quality < _LOW_QUALITY:
        text = f"The recordings' predicted quality is only {measures.quality:.1f} of 5, and a voice sounds no better."
        advice = "Listen for music, distortion or heavy compression, and bring the original files if there are any."
        findings.append(Finding("quality", "fair", text, advice))
    if are_levels_comparable and (measures.level_spread_db or 0) > _UNEVEN_LEVELS_DB:
        text = f"The levels of the clips lie {measures.level_spread_db:.0f} dB apart."
        advice = "Keep the same distance from the microphone, and the same gain."
        findings.append(Finding("levels", "fair", text + " They were evened out." * bool(measures.cleaning), advice))
    return [*findings, *_alignment(measures)]


def _sound(sound: Condition, is_cleaned: bool) -> Iterator[Finding]:
    fate = "Cleaning has reduced it, at some cost to the voice." if is_cleaned else "The voice will have it too."
    faults = sound.faults
    if "echoing" in faults and sound.decay_s:
        yield Finding(
            "echo",
            "poor" if sound.decay_s > VERY_ECHOING_S else "fair",
            f"The room echoes: a sound takes {sound.decay_s:.1f} s to die away, against 0.1 s in a studio. {fate}",
            "Record a hand's width from the microphone, among curtains, clothes or bedding.",
        )
    if "noisy" in faults:
        yield Finding(
            "noise",
            "poor" if sound.snr_db < VERY_NOISY_DB else "fair",
            f"There is noise: the speech is {sound.snr_db:.0f} dB above it, against 40 dB or more in a studio. {fate}",
            "Switch off fans and fridges, close the windows, and move nearer to the microphone.",
        )
    if "narrow" in faults:
        yield Finding(
            "band",
            "fair",
            f"The speech reaches only {sound.band_hz / 1000:.1f} kHz, so the voice may sound muffled.",
            "Record with a recorder app or a wired microphone, not through a call or a Bluetooth headset.",
        )
    if "clipped" in faults:
        text = f"The recordings are clipped, in {sound.clipped:.1%} of their samples, which distorts a voice."
        yield Finding("clipping", "fair", text, "Turn the gain down, and record again.")
    if "quiet" in faults or "silent" in faults:
        text = f"The speech is very quiet, at {sound.level_dbfs:.0f} dBFS."
        yield Finding("quiet", "fair", text, "Turn the gain up, or move nearer to the microphone.")


def _alignment(measures: Measures) -> Iterator[Finding]:
    if not (fit := measures.fit):
        return
    grades = (grade for grade, limit in _FIT_LIMITS.items() if fit.at_minimum > limit[0] and fit.unevenness > limit[1])
    if grade := next(grades, None):
        text = (
            f"The aligner cannot follow the transcripts in {'most' if grade == 'hopeless' else 'much'} of the speech: "
            f"it gave {fit.at_minimum:.0%} of the sounds the shortest time that it can, where 10 to 20% is usual."
        )
        advice = "that each transcript belongs to its recording, and that the language is right."
        if measures.condition and measures.condition.needs_cleaning:
            advice = f"Echo or noise is the likely cause, so record again. Also check {advice}"
        else:
            advice = f"Check {advice} If you lowered --aligner-steps, raise it."
        yield Finding("alignment", grade, text, advice)


def _amount(overview: Overview) -> Iterator[Finding]:
    speech_s = sum(overview.used_s["train"])
    if overview.is_adapted and speech_s < _MIN_S_TO_ADAPT:
        yield Finding("amount", "poor", f"There is only {speech_s:.0f} s of speech to train on.", "Bring two minutes.")
    elif overview.is_adapted is False and speech_s < _MIN_S_FROM_SCRATCH:
        text = f"A new model cannot learn to speak from {speech_s / 60:.1f} minutes."
        yield Finding("amount", "poor", text, "Bring ten minutes or more, or adapt a pretrained model.")
