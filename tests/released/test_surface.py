"""A program or a copied recipe that was written against a release still finds all that it calls."""

import ast
import re

import pytest

from tests.released import surface

RELEASED = {name for record in surface.RECORDS.values() for name in record}
SHELL_FUNCTIONS = {name for record in surface.RECORDS.values() for name in record["shell functions"]["names"]}


def test_all_that_was_released_is_still_there():
    now = surface.current()
    assert [(name, each) for name, record in surface.RECORDS.items() for each in surface.breaks(record, now)] == []


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"names": ["a", "b", "c", "d"], "positional": ["a", "b", "d"]}, True),
        ({"required": [], "choices": {"c": ["x", "y", "z"]}}, True),
        ({"choices": {}}, True),
        ({"names": ["a", "b", "renamed"]}, False),
        ({"positional": ["b", "a"]}, False),
        ({"positional": ["a"]}, False),
        ({"required": ["a", "b"]}, False),
        ({"choices": {"c": ["x"]}}, False),
        ({"choices": {"b": ["x"]}}, False),
    ],
)
def test_only_additions_pass(change, passes):
    old = {"names": ["a", "b", "c"], "positional": ["a", "b"], "required": ["a"], "choices": {"c": ["x", "y"]}}
    assert (not list(surface.breaks({"f": old}, {"f": old | change}))) == passes


def test_shell_scripts_call_only_recorded_commands_and_functions():
    library = "".join(path.read_text() for path in surface.LIBRARY)
    internal = set(re.findall(r"^(\w+)\(\)", library, re.M)) - SHELL_FUNCTIONS
    for name, path in surface.scripts(".sh").items():
        code = re.sub(r'#.*|"error: .*', "", path.read_text())
        assert set(re.findall(r"tts-core [a-z][\w-]*", code)) <= RELEASED, name
        assert not internal & set(re.findall(r"\w+", code)), name


def test_recipes_import_only_the_public_names():
    public = {"tts_core", "tts_core.recipe", *RELEASED}
    for name, path in surface.scripts(".py").items():
        used = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                used |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("tts_core", "tts_core.recipe"):
                used.add(ast.unparse(node))
        assert {each for each in used if each.split(".")[0] in ("tts_core", "tests", "tools", "egs")} <= public, name
