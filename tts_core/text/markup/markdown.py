"""Text as people and chat models write it: the blocks of Markdown, as clean words and pauses."""

import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from tts_core.text.markup.emoji import EMOJI
from tts_core.text.markup.inline import HIDDEN_ELEMENTS
from tts_core.text.markup.layout import ends_in_punctuation
from tts_core.text.markup.maths import plain_maths
from tts_core.text.markup.paragraph import MAX_OPEN_CHARS, Paragraph
from tts_core.text.markup.spans import PARAGRAPH_PAUSE_S, SENTENCE_PAUSE_S, Item
from tts_core.text.tokenizer import MAX_TEXT_CHARS, check_speakable

_HEAD_CHARS = 48  # of a line, after its indent, which tell what kind of line it is
_LINE_END = re.compile("\r\n|[\r\v\f\x1c-\x1e\x85\u2028]")
_PLAIN_START = re.compile(r"""[^\W\d_]|["'“‘„«(¿¡—]|\d+[^\d.)]""")
_MARKERS = re.compile(
    r"(?P<quote>(?:>(?![=\d])\s*)*)(?P<bullets>(?:[-*+•◦▪‣·](?:\s+|$)(?:>\s+)*|・)*)(?P<number>\d{1,3}[.)]\s+)?"
    r"(?P<box>\[[ xX]\]\s+|\[\^[^\s\]]+\]:\s*)?"
)
_LABEL = re.compile(r"\*\*[^*]+(?::\*\*|\*\*:)")
_NEEDS_ITS_END = re.compile(r"[#|]|[-=:+_*]{2}|_ _|- ?\||```|~~~|\$\$|\\\[|\\begin|<|\[[^\]]*(?:\]:|$)")
_NUMBER_SIGN = re.compile(r"# (?:of|is|and|or|key)\b")
_TIGHT_HEADING = re.compile(r"^#{2,6}(?=[^\s#])")
_LATE_FENCE = re.compile(r"(?<=[^`\n])(`{3,})([\w+#-]+)\n$")  # at the end of a line of text
_COMMENT = re.compile(r"(?<!\S)(?:#+|//+)(?= [^\W\d]{2})")  # its mark, in code
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|:+\s]+")
_ONLY_MARKUP = re.compile(r":::.*|</?[a-z][\w-]*>|[-=_*+\s]*")
_FIELD = re.compile(r"""["']?[\w-]+["']?\s*[:=](?:\s|$)""")
_IN_FRONT_MATTER = re.compile(rf"{_FIELD.pattern}|[\s#\[\]-]|$")
_ENCLOSURE = re.compile(rf"<!--|<({HIDDEN_ELEMENTS})(?=[\s>])|\$\$|\\\[|\\begin\{{([a-z]+\*?)\}}")
_BLOCKS = MarkdownIt("commonmark").disable(["inline", "html_block", "list", "blockquote"])


class _Enclosure(NamedTuple):
    """Lines that are held until a closing mark: front matter, a comment, a hidden element or a formula."""

    opener: str
    closer: str
    lines: list[str]


class Markdown:
    """Yields a text's words and pauses as its fragments arrive, the same whatever the fragments.

    A parser of whole documents would hold each block to its end, so the lines are given to it one at a time.
    """

    def __init__(self, warn: Callable[[str], None], spoken_emoji: Container[str] = ()) -> None:
        self.has_begun = False
        self._paragraph = Paragraph(warn, spoken_emoji)
        self._line, self._is_running, self._follows_cr = "", False, False  # a running line is passed on as it comes
        self._is_first, self._last_char, self._in_list, self._in_table = True, "", False, False
        self._fences: list[tuple[str, str]] = []  # the mark and language of each open one
        self._enclosure: _Enclosure | None = None
        self._num_enclosed, self._tail = 0, ""
        self._unclosed: set[str] = set()

    def feed(self, fragment: str, is_last: bool) -> Iterator[Item]:
        text = fragment if self.has_begun else fragment.removeprefix("\ufeff")
        text = text.removeprefix("\n") if self._follows_cr else text
        self.has_begun, self._follows_cr = True, fragment.endswith("\r") if fragment else self._follows_cr
        *ended, rest = _LINE_END.sub("\n", text.replace("\0", "")).replace("\u2029", "\n\n").split("\n")
        for piece in ended:
            yield from self._piece(piece, has_ended=True)
        yield from self._piece(rest, has_ended=is_last)
        if is_last:
            while self._enclosure:
                yield from self._give_up()
            yield from self._end(PARAGRAPH_PAUSE_S)

    def _piece(self, piece: str, has_ended: bool) -> Iterator[Item]:
        if self._is_running:
            yield from self._run(piece + "\n" * has_ended)
        elif has_ended:
            line, self._line = self._line + piece, ""
            yield from self._whole(line)
        else:
            self._line += piece
            line = self._line.lstrip()
            is_known = len(line) >= _HEAD_CHARS or _PLAIN_START.match(line)
            if is_known and not (self._enclosure or self._code or self._in_table or self._needs_its_end(line)):
                self._line, self._is_running = "", True
                yield from self._start(line)
            elif len(self._line) > MAX_TEXT_CHARS:
                check_speakable(self._line)
        self._is_running &= not has_ended

    @property
    def _code(self) -> tuple[str, str] | None:
        """A chat model may put its whole answer in a fence, as Markdown."""
        return self._fences[-1] if self._fences and self._fences[-1][1] not in ("md", "markdown") else None

    def _needs_its_end(self, line: str) -> bool:
        body = line[_markers(line).end() : _HEAD_CHARS]
        is_bold = re.match(r"[*_]{2,3}[^\s*_]", body)
        return not is_bold and ((len(body) < 8 and not _PLAIN_START.match(body)) or bool(_NEEDS_ITS_END.match(body)))

    def _start(self, line: str) -> Iterator[Item]:
        """Begins a line of running text, with a pause if it is an item of a list."""
        markers = _markers(line)
        body, number = line[markers.end() :], markers["number"] or ""
        follows_stop = not self._last_char or ends_in_punctuation(self._last_char)
        is_numbered = number and (self._in_list or follows_stop or int(number.strip()[:-1]) == 1)
        if markers["bullets"] or markers["box"] or is_numbered:
            yield from self._end(SENTENCE_PAUSE_S)
            self._in_list = True
        elif self._in_table or EMOJI.match(body[:8]) or _LABEL.match(line, markers.end(), _HEAD_CHARS):
            yield from self._end(SENTENCE_PAUSE_S)
        self._is_first = self._in_table = False
        yield from self._run(number + body)

    def _run(self, text: str) -> Iterator[Item]:
        self._last_char = text.rstrip()[-1:] or self._last_char
        self._tail = (self._tail + text)[-_HEAD_CHARS:]
        yield from self._paragraph.feed(text)
        if fence := _LATE_FENCE.search(self._tail):
            self._fences.append((fence[1], fence[2].lower()))
            yield from self._end(PARAGRAPH_PAUSE_S)

    def _end(self, pause_s: float, row: str = "", is_row: bool = False) -> Iterator[Item]:
        self._last_char = self._tail = ""
        return self._paragraph.end(pause_s, row, is_row)

    def _whole(self, raw: str) -> Iterator[Item]:
        if len(raw) > MAX_TEXT_CHARS and (self._enclosure or self._code or self._needs_its_end(raw.lstrip())):
            check_speakable(raw)
        line = raw.lstrip()
        markers = _markers(line)
        body = line[markers.end() :].strip()
        if self._enclosure:
            yield from self._enclosed(raw)
        elif self._fences and _closes(self._fences[-1][0], line[markers.end("quote") :]):
            self._fences.pop()
            yield from self._end(PARAGRAPH_PAUSE_S)
        elif self._code:
            (mark, language), code = self._code, line[markers.end("quote") :].rstrip()
            if code.endswith(mark) and code.count(mark) == 1:
                code = code.removesuffix(mark)
                self._fences.pop()
            words = plain_maths(code) if language in ("math", "latex") else _COMMENT.sub("", code)
            yield from self._paragraph.add(words)
            yield from self._end(SENTENCE_PAUSE_S)
        elif self._in_table and "|" in body and not _TABLE_RULE.fullmatch(body):
            yield from self._end(SENTENCE_PAUSE_S, body, is_row=True)
        elif self._is_first and line.rstrip() in ("---", "+++"):
            self._is_first, self._enclosure = False, _Enclosure(line[:3], line[:3], [])
        elif (body and not self._needs_its_end(line)) or (markers["number"] and not body):
            yield from self._start(line + "\n")
        else:
            self._is_first &= not line
            yield from self._block(line, body)

    def _block(self, line: str, body: str) -> Iterator[Item]:
        """Reads a whole line that may be more than running text."""
        tokens = _BLOCKS.parse(_TIGHT_HEADING.sub(r"\g<0> ", body))
        opener = tokens[0] if tokens else None  # a definition leaves none
        if (mark := _ENCLOSURE.match(body)) and (closer := _closer(mark)) not in self._unclosed:
            is_inline = closer in body[mark.end() :] and not (mark[1] or mark[2] or closer == "-->")
            if not is_inline:
                self._enclosure, self._num_enclosed = _Enclosure(mark[0], closer, []), 0
                yield from self._enclosed(body[mark.end() :])
                return
        if _TABLE_RULE.fullmatch(body):
            self._in_table = True
            yield from self._end(SENTENCE_PAUSE_S, is_row=True)
        elif body.startswith("|") and body.count("|") > 1 and (body[1] == " " or body.endswith("|")):
            yield from self._end(SENTENCE_PAUSE_S)
            yield from self._end(SENTENCE_PAUSE_S, body, is_row=True)
        elif _ONLY_MARKUP.fullmatch(body) or (opener is None and re.search(r"\]:\s*\S*[/.#]\w", body)):
            self._in_list = self._in_table = False
            yield from self._end(PARAGRAPH_PAUSE_S)
        elif opener and opener.type == "fence":
            self._fences.append((opener.markup, opener.info.strip().lower()))
            yield from self._end(PARAGRAPH_PAUSE_S)
        elif opener and opener.type == "heading_open" and not _NUMBER_SIGN.match(body):
            self._in_list = self._in_table = False
            yield from self._end(PARAGRAPH_PAUSE_S)
            yield from self._end(PARAGRAPH_PAUSE_S, (_markers(line)["number"] or "") + tokens[1].content)
        else:
            yield from self._start(line + "\n")

    def _enclosed(self, line: str) -> Iterator[Item]:
        assert self._enclosure
        opener, closer, lines = self._enclosure
        inside, is_closed, rest = line.partition(closer)
        is_front_matter, is_hidden = opener in ("---", "+++"), opener.startswith("<")
        if is_front_matter:
            is_closed, rest = closer * (line.rstrip() in (closer, "...") and any(map(_FIELD.match, lines))), ""
        if is_closed:
            self._enclosure = None
            if not (is_front_matter or is_hidden):
                yield from self._end(SENTENCE_PAUSE_S)
                yield from self._paragraph.add(plain_maths(" ".join(each.lstrip("> ") for each in [*lines, inside])))
                yield from self._end(SENTENCE_PAUSE_S)
            if rest.strip():
                yield from self._start(rest.lstrip() + "\n")
            return
        lines.append(line)
        self._num_enclosed += len(line) + 1
        if is_front_matter:
            is_over = not _IN_FRONT_MATTER.match(line) or (not any(map(_FIELD.match, lines[:3])) and len(lines) > 3)
        else:
            is_over = not is_hidden and self._num_enclosed > MAX_OPEN_CHARS
        if is_over or self._num_enclosed > MAX_TEXT_CHARS:
            yield from self._give_up()

    def _give_up(self) -> Iterator[Item]:
        """Reads the held lines as text, since their mark was not closed."""
        assert self._enclosure
        (opener, closer, lines), self._enclosure = self._enclosure, None
        self._unclosed.add(closer)
        for line in lines if opener in ("---", "+++") else [opener + lines[0], *lines[1:]]:
            yield from self._whole(line)
        self._unclosed.discard(closer)


def _markers(line: str) -> re.Match[str]:
    """Matches the marks of quotes and lists at a line's start."""
    match = _MARKERS.match(line, 0, _HEAD_CHARS)
    assert match
    return match


def _closer(opener: re.Match[str]) -> str:
    if opener[1] or opener[2]:
        return f"</{opener[1]}>" if opener[1] else f"\\end{{{opener[2]}}}"
    return {"<!--": "-->", "$$": "$$", "\\[": "\\]"}[opener[0]]


def _closes(fence: str, line: str) -> bool:
    return line.startswith(fence) and not line.rstrip().strip(fence[0])
