"""Reading SSML, the W3C's Speech Synthesis Markup Language."""

import math
import re
from xml.parsers import expat

from tts_core.base.errors import UserError
from tts_core.text.markup.spans import PARAGRAPH_PAUSE_S, SENTENCE_PAUSE_S, Item, Pause, Prosody, Span, Unsupported

MAX_BREAKS_S = 3600.0
"""The most that all the breaks of a text may last together."""
MAX_READING_CHARS = 500
"""The longest text or attribute of a sub, phoneme or say-as. Each is spoken in one piece."""
RATE_RANGE = (0.25, 4.0)
MAX_PITCH = 12.0
MAX_VOLUME_DB = 40.0
MAX_RANGE = 3.0
STRAY_TAG = re.compile(
    r"</?(?:speak|break|prosody|say-as|sub|phoneme|emphasis|p|s"
    r"|(?:voice|audio|mark|lang)(?!>)|(?<=/)(?:voice|audio|lang))"
    r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'))*\s*/?>"""
)
"""A tag of SSML in plain text."""

_PROLOGUE = re.compile(r"[\s\ufeff]*+(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*+", re.I | re.S)
_START = re.compile(rf"{_PROLOGUE.pattern}<(?:!DOCTYPE\s+)?speak[\s>/\[]", re.I | re.S)
_AMOUNT = re.compile(r"([+-]?)(\d{1,9}(?:\.\d*)?|\.\d+) ?([a-z%]*)")
_STRENGTHS_S = {"none": 0.0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.75, "x-strong": 1.2}
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1.0, "default": 1.0, "fast": 1.25, "x-fast": 1.6}
_PITCHES = {"x-low": -4.0, "low": -2.0, "medium": 0.0, "default": 0.0, "high": 2.0, "x-high": 4.0}
_VOLUMES = {"silent": 0.0, "x-soft": 0.25, "soft": 0.5, "medium": 1.0, "default": 1.0, "loud": 1.4, "x-loud": 2.0}
_RANGES = {"x-low": 0.25, "low": 0.6, "medium": 1.0, "default": 1.0, "high": 1.4, "x-high": 1.8}
_EMPHASES = {"reduced": -0.6, "none": 0.0, "moderate": 1.0, "strong": 1.6}
_STRUCTURE_S = {"p": PARAGRAPH_PAUSE_S, "s": SENTENCE_PAUSE_S}
_READINGS = {"sub": "alias", "phoneme": "ph", "say-as": "interpret-as"}  # each with the attribute that it needs
_NOT_SPOKEN = ("desc", "metadata")


def is_ssml(text: str) -> bool:
    return _START.match(text) is not None


def may_be_ssml(start: str) -> bool:
    """Returns whether a text that begins so may turn out to be SSML."""
    rest = _PROLOGUE.sub("", start, count=1).lower()
    may_go_on = rest.startswith(("<?", "<!--")) or "<!--".startswith(rest) or re.fullmatch(r"<![a-z]*\s*[a-z]*", rest)
    return is_ssml(start) or bool(may_go_on) or "<speak".startswith(rest)


def read_ssml(text: str) -> list[Item]:
    """Returns the document's words and pauses in order. It expands no entity but XML's own, and opens no file."""
    reader, parser = _Reader(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = reader.text, _refuse_doctype
    text = text.lstrip("\ufeff")
    try:
        parser.Parse(text.strip(), True)  # nothing may stand before an XML declaration
    except expat.ExpatError as error:
        *skipped, indent = re.split(r"\r\n?|\n", text[: len(text) - len(text.lstrip())])
        line, column = len(skipped) + error.lineno, len(indent) * (error.lineno == 1) + error.offset + 1
        raise UserError(
            f"the SSML is not well formed at line {line}, column {column} "
            f"({expat.ErrorString(error.code)}): close every tag, quote its values, and write & as &amp; and < as &lt;"
        ) from None
    return reader.items


def _refuse_doctype(*_: object) -> None:
    raise UserError("the SSML has a DOCTYPE, which could define entities: remove it")


class _Reader:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._styles = [Span("")]  # the prosody and the emphasis inside each open element
        self._reading: Span | None = None
        self._unspoken_depth = 0
        self._breaks_s = 0.0

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag, style = name.lower(), self._styles[-1]
        if self._reading:
            raise UserError(f"the SSML has <{name}> inside <{self._reading.tag}>, which may hold only text")
        if self._unspoken_depth or tag in _NOT_SPOKEN:
            self._unspoken_depth += 1
        elif tag == "break":
            self._add_break(attributes)
        elif tag == "prosody":
            style = style._replace(prosody=self._changed(style.prosody, attributes))
        elif tag == "voice":
            self.items += [Unsupported("voice", each) for each in attributes if each != "name"]
            speaker = attributes.get("name", "").strip() or style.prosody.speaker
            style = style._replace(prosody=style.prosody._replace(speaker=speaker))
        elif tag == "emphasis":
            self.items += [Unsupported("emphasis", each) for each in attributes if each != "level"]
            style = style._replace(emphasis=_emphasis(attributes.get("level", "moderate").strip().lower()))
        elif tag in _STRUCTURE_S:
            self.items.append(Pause(_STRUCTURE_S[tag]))
        elif tag in _READINGS:
            if not attributes.get(_READINGS[tag], "").strip():
                raise UserError(f'the SSML has <{tag}> without {_READINGS[tag]}="...": add it')
            self._reading = style._replace(tag=tag, attributes=tuple(attributes.items()))
        elif tag != "speak":
            self.items.append(Unsupported(name))
        self._styles.append(style)

    def end(self, name: str) -> None:
        self._styles.pop()
        if self._unspoken_depth:
            self._unspoken_depth -= 1
        elif self._reading:
            if max(map(len, (self._reading.written, *dict(self._reading.attributes).values()))) > MAX_READING_CHARS:
                raise UserError(f"the SSML has a <{name}> of over {MAX_READING_CHARS} characters: split it")
            self.items.append(self._reading)
            self._reading = None
        elif name.lower() in _STRUCTURE_S:
            self.items.append(Pause(_STRUCTURE_S[name.lower()]))

    def text(self, text: str) -> None:
        if self._reading:
            self._reading = self._reading._replace(written=self._reading.written + text)
        elif not self._unspoken_depth:
            self.items.append(self._styles[-1]._replace(written=text))

    def _add_break(self, attributes: dict[str, str]) -> None:
        if "time" in attributes:
            sign, amount, unit = _amount(attributes["time"])
            if sign == "-" or unit not in ("s", "ms"):
                raise _bad_value("break time", attributes["time"], "a length such as 2s or 250ms")
            duration_s = amount / 1000 if unit == "ms" else amount
        elif (strength := attributes.get("strength", "medium").strip().lower()) in _STRENGTHS_S:
            duration_s = _STRENGTHS_S[strength]
        else:
            raise _bad_value("break strength", strength, f"one of {', '.join(_STRENGTHS_S)}")
        self._breaks_s += duration_s
        if self._breaks_s > MAX_BREAKS_S:
            raise UserError(f"the SSML's breaks last over {MAX_BREAKS_S:g} s together: shorten them, or split the text")
        self.items += [Unsupported("break", name) for name in attributes if name not in ("time", "strength")]
        self.items.append(Pause(duration_s, is_stated=True))

    def _changed(self, prosody: Prosody, attributes: dict[str, str]) -> Prosody:
        for name, value in attributes.items():
            value = value.strip().lower()
            if name == "rate":
                prosody = prosody._replace(rate=_factor(name, value, prosody.rate, _RATES, RATE_RANGE))
            elif name == "pitch" and not value.endswith("hz"):
                prosody = prosody._replace(pitch=_pitch(value, prosody.pitch))
            elif name == "range" and not value.endswith(("hz", "st")):
                prosody = prosody._replace(range=_factor(name, value, prosody.range, _RANGES, (0, MAX_RANGE)))
            elif name == "volume":
                prosody = prosody._replace(volume=_volume(value, prosody.volume))
            else:
                self.items.append(Unsupported("prosody", name))
        return prosody


def _emphasis(level: str) -> float:
    if level not in _EMPHASES:
        raise _bad_value("emphasis level", level, f"one of {', '.join(_EMPHASES)}")
    return _EMPHASES[level]


def _factor(name: str, value: str, outer: float, labels: dict[str, float], limits: tuple[float, float]) -> float:
    sign, amount, unit = _amount(value)
    factor = labels.get(value, math.nan)
    if not sign and unit in ("", "%"):
        factor = amount / 100 if unit else amount
    if sign and unit == "%":
        factor = outer * (1 + amount / 100)
    if not limits[0] <= factor <= limits[1]:
        raise _bad_value(f"prosody {name}", value, f"{limits[0]:.0%} to {limits[1]:.0%}, or {', '.join(labels)}")
    return factor


def _pitch(value: str, outer: float) -> float:
    _, amount, unit = _amount(value)
    pitch = _PITCHES.get(value, math.nan)
    if unit == "st":
        pitch = outer + amount
    elif unit == "%" and amount > -100:
        pitch = outer + 12 * math.log2(1 + amount / 100)
    if not abs(pitch) <= MAX_PITCH:
        expected = f"a change within {MAX_PITCH:g} semitones, such as +2st or -10%, or {', '.join(_PITCHES)}"
        raise _bad_value("prosody pitch", value, expected)
    return pitch


def _volume(value: str, outer: float) -> float:
    sign, amount, unit = _amount(value)
    volume = _VOLUMES.get(value, math.nan)
    if unit == "db":
        volume = outer * 10 ** (min(amount, 2 * MAX_VOLUME_DB) / 20)
    elif unit in ("%", ""):  # SSML 1.0's scale, on which 100 is the default
        volume = outer * (1 + amount / 100) if sign else amount / 100
    if not 0 <= volume <= 10 ** (MAX_VOLUME_DB / 20):
        expected = f"a change up to +{MAX_VOLUME_DB:g}dB, such as -6dB, or {', '.join(_VOLUMES)}"
        raise _bad_value("prosody volume", value, expected)
    return volume


def _amount(value: str) -> tuple[str, float, str | None]:
    """Returns the sign, the signed number and the unit of a value such as -2st. Any other has no unit."""
    match = _AMOUNT.fullmatch(value.strip().lower())
    return (match[1], float(match[1] + match[2]), match[3]) if match else ("", math.nan, None)


def _bad_value(place: str, value: str, expected: str) -> UserError:
    return UserError(f'the SSML has <{place}="{value[:40]}">: give {expected}')
