"""Taking from subtitles and transcripts what nobody said: speakers' labels, notes on sounds, and time stamps."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from rapidfuzz.fuzz import partial_ratio

from tts_core.data.corpus.annotations import LEADING_TIME, NAME, STAMP, TIME
from tts_core.segment.printed import LOST_NEWLINE
from tts_core.segment.transcript import plain_letters
from tts_core.text.words import is_spoken

CENSORED = "‹censored›"
"""Stands for a word that was said, but that the captions hide."""

_HIDDEN_WORD = re.compile(r"\[\s*__\s*\]")
_NOTE = re.compile(
    r"(?m)(?P<suffix>(?<=[A-Za-z0-9])(?:\([A-Za-z0-9]{1,3}\))+)"  # as in 401(k), which is spoken
    r"|(?:\[[^][]{0,300}\]|【[^【】\n]*】|^ *\([^()]*\)(?= *$|:))(?::(?!\S))?|[♪♫]"
    # Round brackets may also hold a spoken aside, which has several words and lies inside its sentence.
    r"| ?[(（][^\W\d]+[)）]|(?:^|(?<=[.!?:-] ))\([^().,!?]*\)(?![.,!?])| ?\([^().,!?]*\)(?= *$|:)"
)
_NEW_SPEAKER = re.compile(r">>+")
_LABEL = re.compile(r"(?:- ?)?([^:：!?]{1,40})(?::(?: |$)|：)")

_TURN = re.compile(
    rf"(?m)^[ \t{LOST_NEWLINE}]*(?:- ?)?\**(?P<name>{NAME})"
    rf"(?: *\([^()\n]*\))?(?:[ \t]+(?:[–-] )?{TIME}:?(?=[ \t]*$)|[ \t]*\**(?::\**(?!\S)|：))"
)
_NAME_WITH_STAMP = re.compile(rf"(?m)^[ \t]*(?P<name>{NAME})[ \t]+[\[(]{TIME}[])][ \t]*$")
_CONTEXT_LETTERS = 14
_MAX_SOUGHT = 5
_EDGE_ALLOWANCE = 5  # per cent. At the edge of a text, the rest fits whether or not the match was said


def spoken_in_cues(texts: Sequence[str]) -> list[str]:
    """Returns what is said in each cue of a file, on one line."""
    return [" ".join(lines) for lines in _without_speakers(list(map(_lines, texts)))]


def _lines(text: str) -> list[str]:
    text = _NEW_SPEAKER.sub("\n", _HIDDEN_WORD.sub(CENSORED, text.strip()))
    lines = _NOTE.sub(lambda note: note["suffix"] or "", text).split("\n")
    return [" ".join(line.split()) for line in lines if is_spoken(line)]


def _without_speakers(cues: list[list[str]]) -> list[list[str]]:
    """What precedes a colon is a speaker if it is in capitals, or a frequent name, or on nearly every cue."""
    firsts = [_LABEL.match(lines[0]) for lines in cues if lines]
    all_have_one = sum(map(bool, firsts)) >= max(2, 0.8 * len(firsts))
    counts = Counter(label[1] for lines in cues for label in map(_LABEL.match, lines) if label)
    names = {name for name, count in counts.items() if count >= 3 and (name.istitle() or name.isupper())}
    has_names = sum(counts[name] for name in names) >= 0.05 * len(firsts)  # in a long talk, a spoken "Look:" recurs too

    def spoken(index: int, line: str) -> str:
        if not (label := _LABEL.match(line)):
            return line
        name, rest = label[1], line[label.end() :].strip()
        is_subject = rest[:1].islower() and counts[name] == 1  # as in "NASA: the early years"
        is_name = (name.isupper() and not rest.isupper() and not is_subject) or (has_names and name in names)
        return rest if is_name or (all_have_one and index == 0) else line

    return [list(filter(is_spoken, (spoken(*each) for each in enumerate(lines)))) for lines in cues]


def spoken_in_text(text: str, heard: str) -> str:
    """Returns what is said of a plain transcript, whose lines can still be counted.

    A reader does say "Question:" or an aside, so what only looks unspoken is sought in the `plain_letters` `heard`.
    """

    def unless_heard(pattern: re.Pattern[str], kind_of: Callable[[re.Match[str]], str | None], text: str) -> str:
        kinds = defaultdict(list)
        for match in pattern.finditer(text):
            if kind := kind_of(match):
                kinds[kind].append(match)
        unsaid = [own for own in kinds.values() if sum(_gain(match, heard) for match in own[:_MAX_SOUGHT]) <= 0]
        return _without(text, sorted(match.span() for own in unsaid for match in own))

    text = unless_heard(_NAME_WITH_STAMP, lambda turn: turn["name"], text)
    text = _without(text, stamps := [match.span() for match in STAMP.finditer(text)])
    if len(stamps) + len(LEADING_TIME.findall(text)) > 1:
        text = unless_heard(LEADING_TIME, lambda _: "times", text)
    text = _NEW_SPEAKER.sub("", text)
    text = unless_heard(_NOTE, lambda note: None if note["suffix"] else note[0], text)
    counts = Counter(turn["name"] for turn in _TURN.finditer(text))

    def speaker(turn: re.Match[str]) -> str | None:
        name = turn["name"]
        return name if counts[name] > 1 or not any(word.islower() for word in name.split()) else None

    return unless_heard(_TURN, speaker, text)


def _gain(match: re.Match[str], heard: str) -> float:
    """Returns how much better the text around a match fits what was heard with the match than without it."""
    text, reach = match.string, 4 * _CONTEXT_LETTERS
    own = plain_letters(match[0])
    if len(own) < 3:
        return 0
    before = plain_letters(text[max(0, match.start() - reach) : match.start()])[-_CONTEXT_LETTERS:]
    after = plain_letters(text[match.end() : match.end() + reach])[:_CONTEXT_LETTERS]
    allowance = 0 if before and after else _EDGE_ALLOWANCE
    return partial_ratio(before + own + after, heard) - partial_ratio(before + after, heard) + allowance


def _without(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """A line that is emptied goes altogether, since a blank one would end the sentence."""
    parts, done = [], 0
    for start, end in spans:
        if text[start - 1 : start] in ("", "\n") and text[end : end + 1] == "\n":
            end += 1
        lost = sum(text.count(mark, start, end) for mark in ("\n", LOST_NEWLINE))
        parts += [text[done:start], f"{LOST_NEWLINE * lost} " if lost else ""]
        done = end
    return "".join([*parts, text[done:]])
