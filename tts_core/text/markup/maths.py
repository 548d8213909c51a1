"""Simple LaTeX as the plain symbols that a normaliser reads."""

import re
from html.entities import html5

from tts_core.text.words import HAN, KANA

MAX_NESTING = 20
"""Braces that lie deeper are left out, and their commands are read by name."""

_SILENT = (
    "left right big Big bigg Bigg bigl bigr Bigl Bigr quad qquad displaystyle textstyle limits nonumber hline boxed "
    "text textbf textit textrm texttt mathrm mathbf mathit mathbb mathcal mathsf boldsymbol operatorname mbox rm bf "
    "underline underbrace overbrace ce"
)
# HTML's entities have the names of most other symbols.
_COMMANDS = dict.fromkeys(_SILENT.split(), "") | {
    "cdot": "×", "ast": "×", "neq": "≠", "infty": "∞", "to": "→", "implies": "⇒", "iff": "⇔", "sim": "~", "circ": "∘",
    "dots": "…", "ldots": "…", "cdots": "…", "degree": "°", "partial": "∂", "sqrt": "√", "mid": ",", "dot": "dot",
}  # fmt: skip
_COMMAND = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)
_UNSPOKEN = re.compile(
    r"\\(?:begin\{array\}|textcolor|color|label|tag|hspace|begin|end)\*?\{[^{}]*\}|(?<!\\)&(?=\s*[=\\])"
)
_ARGUMENT = r"\s*(?:\{([^{}]*)\}|(\w))"
_FRACTION = re.compile(rf"\\[dtc]?frac{_ARGUMENT}{_ARGUMENT}")
_LIMITS = re.compile(rf"(\\(?:sum|prod|int))(?:\\limits)?_{_ARGUMENT}\^(?:{_ARGUMENT}|(\\infty))")
_GROUP = re.compile(r"(\\[dtc]?frac\s*(?:\{[^{}]*\}\s*)?)|(\^|\\sqrt\s*)?(?<!\\)\{([^{}]*)\}")
_TEXT = re.compile(r"\\(?:text[a-z]{0,2}|mbox)\{([^{}]*)\}")
_SIGN_OF_MATHS = re.compile(r"\\[A-Za-z]|[=^{]|\b[A-Za-z]_\w")
_SIGN_OF_PROSE = re.compile(rf"\s[^\W\d]{{3}}|\d,?\s+[^\W\d]{{2}}|;\s|[.!?]\s+\S|[{HAN}{KANA}|*]{{2}}")


def is_maths(source: str) -> bool:
    """Tells a formula from the words between two prices."""
    return bool(_SIGN_OF_MATHS.search(source)) or not _SIGN_OF_PROSE.search(source)


def plain_maths(source: str) -> str:
    text = _TEXT.sub(lambda match: f" {match[1].replace('-', ' ')} ", _UNSPOKEN.sub(" ", source))
    text = re.sub(r"\^\s*(?:\\circ|\{\\circ\})", "°", text)
    text = re.sub(r"\\sqrt\[([^\]]{1,9})\]", lambda match: {"3": "∛", "4": "∜"}.get(match[1], f"{match[1]} √"), text)
    text = _LIMITS.sub(r"\1 \2\3 … \4\5\6, ", text)  # the upper one is no power
    for _ in range(MAX_NESTING):
        text = _GROUP.sub(_without_braces, _FRACTION.sub(_fraction, text))
    text = _COMMAND.sub(_symbol, re.sub(r"(?<!\\)&", ", ", text))
    text = re.sub("[{}_]", " ", text).replace("*", "×")
    text = re.sub(r"(?<=[\w)\]°%!'])\s*-\s*", " − ", text)
    text = re.sub(r"-\s*", "−", text)  # a hyphen would be silent before a letter
    text = re.sub(r"\s*([=+×÷<>≤≥≠≈±])\s*", r" \1 ", text)
    text = re.sub(r"(?<=[(^])\s+|\s+(?=[),^°%])", "", text)
    return " ".join(text.split()).strip(" ,")


def _fraction(match: re.Match[str]) -> str:
    above, below = (match[1] or match[2] or "").strip(), (match[3] or match[4] or "").strip()
    sign = "/" if above.isdecimal() and below.isdecimal() and int(above[:9]) < int(below[:9]) <= 10 else " ÷ "
    return f" {_as_one_term(above)}{sign}{_as_one_term(below)} "


def _without_braces(match: re.Match[str]) -> str:
    if match[1]:  # a fraction that waits for its inner groups
        return match[0]
    if match[2]:
        return f"{match[2]}{' ' * (match[2] != '^')}{_as_one_term(match[3].strip())}"
    return "," if match[3] == "," else f" {match[3]} "


def _as_one_term(formula: str) -> str:
    return f"({formula})" if re.search(r".[-+÷/]|\\pm", formula) else formula


def _symbol(match: re.Match[str]) -> str:
    name = match[1]
    if not name.isalpha():
        return {"\\": ", ", "%": "%", "$": "$", "&": "&", "#": "#"}.get(name, " ")
    return f" {_COMMANDS.get(name, html5.get(f'{name};', name))} "
