"""The words of Markdown's inline markup: emphasis, links, code, HTML, entities and maths."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from tts_core.text.markup.maths import is_maths, plain_maths
from tts_core.text.markup.spans import GAP
from tts_core.text.markup.ssml import STRAY_TAG
from tts_core.text.words import UNSPACED

MAX_NESTING = 20
"""Brackets that lie deeper are text."""
BREAK = "\u2028"
"""Stands for a line break that the markup asks for."""
CELL = "\ufdd1"
"""Stands for the start of a table's cell."""
HIDDEN_ELEMENTS = "think|thinking|script|style|head|svg"

_BLOCK_TAG = re.compile(
    "br|hr|p|div|h[1-6]|[uod]l|li|d[td]|table|thead|tbody|tfoot|tr|caption|blockquote|pre|details|summary|section"
    "|article|header|footer|main|nav|aside|figure|figcaption|center|html|body"
)
_INLINE_TAG = re.compile("[abiusq]|em|strong|span|code|kbd|mark|small|big|su[bp]|del|ins|font|abbr|cite|tt|t[dh]|wbr")
_TAG = re.compile(r"<(/?)([\w-]+)(.*?)(/?)>", re.DOTALL)
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")

_UNSPOKEN = re.compile(
    r"\[\^[^\s\]]{1,50}\]|(?<=[.,;:!?。，])(?:\[\d{1,3}\])+(?!\()|【[^【】†]{0,50}†[^【】]{0,200}】"  # footnote marks
    r"|\[(?:\[\d{1,3}\]|\^\d{1,3}\^?)\]\([^\s()]{0,2000}\)|<sup>\[\d{1,3}\]</sup>|\{#[\w-]{1,100}\}"
    # What chat models leave behind: their citations and special tokens.
    r"|\ue200[^\ue201\s]{0,300}\ue201|\[cit(?:e|ation)(?::[\d, ]{1,50}|_start|_end)\]|<\|\w{1,30}\|>"
    r"|:contentReference\[oaicite:\d+\]\{index=\d+\}"
    rf"|<({HIDDEN_ELEMENTS})(?:\s[^<>]*)?>.{{0,2000}}?</\1>",
    re.DOTALL,
)
# A reference's definition may come much later, so none is waited for.
_LABELLED = re.compile(
    r"(?<![\w\]])!?\[(?=[^\[\]]{0,300}[^\W\d])([^\[\]]{2,300})\]\[[^\[\]]{0,100}\]|\[!([A-Za-z]{3,9})\]"
    r"|(?<![\w=])==(?=\w)([^=]{1,300})(?<=\S)==(?![\w=])"
)
_MATHS = re.compile(
    r"\$\$(?=[^$]{0,2000}[\w\\])([^$]{1,2000})\$\$(?!\$)|\\\((.{1,2000}?)\\\)|\\\[(.{1,2000}?)\\\]"
    r"|(\\boxed\{(?:[^{}]|\{[^{}]*\}){1,200}\})"
    r"|(?<![A-Za-z0-9$])\$(?:(?![\s$])((?:\\\$|[^$]){1,2000}?)(?<![\s\\(/-])|( [^$\n]{0,200}[\\^=][^$\n]{0,200} ))"
    r"\$(?:(?![A-Za-z0-9])|(?=(?:th|s)\b))(?!(?<=[A-Z]\$) \d)",
    re.DOTALL,
)
_OPENER = re.compile(
    r"(?<![A-Za-z0-9*_])[*_]+[^\s*_]|\*\*\S|~~\S|(?<![\w=])==\w[^=]*$|`|\||\[[^\]]*$|【[^】]*$"
    r"|\]\((?:[^()]|\([^()]*\))*+(?:\([^()]*)?$|\*\*\s+(?:[A-Z]|$)"
    r"|<[A-Za-z/!?][^>]*$|<!--|\\[(\[]|\\boxed|\$\$"
)
_DOLLAR = re.compile(r"(?<![A-Za-z0-9])\$([^$]*)$")
# A client that sends a sentence at a time parts the marks of a pair.
_STRAY_MARKS = re.compile(
    r"(?<![A-Za-z0-9*)])\*{2,3}(?=[^\s*])|(?<=[^\s*])\*{2,3}(?![A-Za-z0-9*(])|(?<=[^\W\d]:)\*\*|(?<=[.!?])\*(?!\S)"
    r"|(?<!\S)\*(?=[^\W\d_]{2}|[AI]\b)|(?<!\S)~~(?=\w)|(?<=[\w.!?])~~(?![\w~])|`{3,}[\w+#-]*(?=\s*$)"
)
_SPACED_BOLD = re.compile(r"(?<!\S)\*\* ?([^\W\d][^*]{0,300}?) \*\*(?![\w*])|(?<!\S)\*\* ([^\W\d][^*]{0,300})\*\*")


class Inline(NamedTuple):
    text: str
    is_open: bool
    """Whether it has a mark that later text may close."""
    ssml_tags: list[str]
    """Those that were left out."""


def read_inline(source: str) -> Inline:
    tokens = _PARSER.inline.parse(source, _PARSER, {}, [])
    lower = source.lower()
    pieces = list(_pieces(tokens, lower))
    # What is left of the marks is sought only in plain text, and not in code or among escaped characters.
    plain = "".join(words if is_plain else "x" * len(words) for words, is_plain in pieces)
    strays = {index for match in _STRAY_MARKS.finditer(plain) for index in range(*match.span())}
    for match in _SPACED_BOLD.finditer(plain):
        strays.update(index for index in range(*match.span()) if plain[index] == "*")
    text = "".join(char for index, char in enumerate("".join(words for words, _ in pieces)) if index not in strays)
    text = re.sub(r"\0([-\d]+)", lambda match: match[1].translate(_SUPERSCRIPTS), text)
    text = re.sub(r"\0(?=[b-df-np-z]\b)", "^", text).replace("\0", "")  # the other letters end ordinals

    tags = [token.content for token in tokens if token.type == "html_inline"]
    price = _DOLLAR.search(plain)
    is_open = (
        _OPENER.search(plain) is not None
        or (price is not None and is_maths(price[1]))
        or any(token.markup in ("\\(", "\\[") for token in tokens)
        or any(_as_text(tag, lower) == tag for tag in tags)
    )
    return Inline(text, is_open, [tag for tag in tags if _is_ssml(tag)])


def _pieces(tokens: list[Token], lower: str) -> Iterator[tuple[str, bool]]:
    """Yields each token's words, and whether they are plain text."""
    for token in tokens:
        match token.type:
            case "text":
                yield token.content, True
            case "softbreak":
                yield "\n", True
            case "hardbreak":
                yield BREAK, True
            case "image":
                yield from ((GAP, True), *_pieces(token.children or [], lower), (GAP, True))
            case "html_inline":
                yield _as_text(token.content, lower), False
            case _:  # a backslash that escapes nothing may begin a formula's command
                yield token.content, token.type == "text_special" and re.fullmatch(r"\\\w", token.content) is not None


def _as_text(tag: str, lower: str) -> str:
    """What only looks like a tag stays, as in "List<String>" and "x<y and y>z". `lower` is the text around it."""
    if not (match := _TAG.fullmatch(tag.lower())):  # a comment or a declaration
        return GAP
    is_end, name, attributes, is_empty = match.groups()
    if attributes.strip() not in ("", "open") and "=" not in attributes:
        return tag
    if _BLOCK_TAG.fullmatch(name):
        return BREAK
    if name in ("td", "th"):
        return "" if is_end else CELL
    if name == "sup" and not is_end:
        return "\0"  # the parser lets none through from the text
    if _INLINE_TAG.fullmatch(name):
        is_named = not (is_end or attributes) and f" <{name}> " in f" {lower}" and f"</{name}>" not in lower
        return tag if is_named else ""
    return GAP if is_end or is_empty or "=" in attributes or f"</{name}>" in lower or _is_ssml(tag) else tag


def _is_ssml(tag: str) -> bool:
    return STRAY_TAG.fullmatch(tag) is not None and not re.fullmatch("</?(?:p|s|sub|mark)>", tag)


def _extensions(state: StateInline, silent: bool) -> bool:
    """The plugins for these need the whole document, or take prices for maths."""
    if match := _UNSPOKEN.match(state.src, state.pos, state.posMax):
        words = GAP
    elif match := _LABELLED.match(state.src, state.pos, state.posMax):
        words = f"{match[2].capitalize()}:" if match[2] else read_inline(match[1] or match[3]).text
    elif (match := _MATHS.match(state.src, state.pos, state.posMax)) and is_maths(match[match.lastindex or 0]):
        words = plain_maths(match[match.lastindex or 0])
    else:
        return False
    if not silent:
        state.push("words", "", 0).content = words
    state.pos = match.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark would make "532" of "5*3*2", and finds no emphasis beside Chinese punctuation."""
    start, num_earlier = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    is_bold_syllable = state.pos - start == 2 and (before + after).isalpha()
    for delimiter in state.delimiters[num_earlier:]:
        if state.src[start] == "*" and UNSPACED.search(before + after):
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
        elif (before.isalnum() or before in ")]") and not is_bold_syllable:
            delimiter.open = False
    return True


_PARSER = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("strikethrough")
_PARSER.inline.ruler.at("emphasis", _emphasis)
_PARSER.inline.ruler.before("escape", "extensions", _extensions)
_PARSER.inline.add_terminator_char("【")
_PARSER.inline.add_terminator_char("\ue200")
_PARSER.validateLink = lambda url: True  # type: ignore[method-assign]  # no address is ever followed
