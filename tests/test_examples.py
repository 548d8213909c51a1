"""What the docs show works, and so does what those of release 0.2.0 showed."""

import ast
import dataclasses
import importlib
import re
import shutil
import string
import subprocess
import sys
import typing
from unittest import mock

import pytest
import soundfile

import tts_core
from tests import examples, tones
from tests.onnx_export import voices
from tests.server.serving import serving
from tts_core import recipe
from tts_core.base.flags import parse_flags
from tts_core.checkpoint.bundle import write_bundle
from tts_core.cli.main import COMMANDS

TODAY = "\n".join(page.read_text("utf-8") for page in examples.PAGES)
RELEASED = (examples.RELEASE / "docs.md").read_text("utf-8")
BOTH = pytest.mark.parametrize("text", [TODAY, RELEASED], ids=["today", "0.2.0"])
# The guide's example model is a recipe, and runs as one in tests/recipes and tests/released.
PYTHON = [
    code for code in dict.fromkeys(examples.python_blocks(TODAY + RELEASED)) if not re.match(r"# \S+\.py\n", code)
]
STORED = examples.ROOT / "tests/released"


def flags_of(command):
    assert command in COMMANDS
    return importlib.import_module(f"tts_core.cli.{command.replace('-', '_')}").Flags


def names_of(kind):
    types = typing.get_type_hints(kind)
    parts = [(field.name, types[field.name]) for field in dataclasses.fields(kind)]
    return {name for own, type in parts for name in (names_of(type) if dataclasses.is_dataclass(type) else [own])}


def used(words):
    """The flags before any --, as field names."""
    own = " ".join(words).partition(" -- ")[0]
    return {name.replace("-", "_") for name in re.findall(r"(?<![\w-])--([a-z][\w-]*)", own)} - {"help"}


@BOTH
def test_each_command_parses(text, capsys):
    calls = examples.calls(text, "tts-core")
    assert calls
    for _, command, *words in calls:
        try:
            parse_flags(flags_of(command), args=["1" if word == "N" else word for word in words])
        except SystemExit:
            pytest.fail(f"tts-core {command} {' '.join(words)}\n{capsys.readouterr().err}")
    for mention in examples.mentions(text):
        _, command, *words = mention.split()
        assert used(words) <= names_of(flags_of(command)), mention


@BOTH
def test_the_recipes_have_the_options_and_flags_that_are_shown(text):
    training = set().union(*(names_of(getattr(recipe, name)) for name in recipe.__all__ if name.endswith("Flags")))
    for script, *words in examples.calls(text, r"\./prepare\.sh|\./run\.sh"):
        scripts = "".join(path.read_text() for path in examples.ROOT.glob(f"egs/*/TTS/*/{script[2:]}"))
        assert used(["", *words]) <= set(re.findall(r"(?m)^(\w+)=", scripts)), (script, words)
        assert "--" not in words or used(words[words.index("--") + 1 :]) <= training, (script, words)
    for script, *words in examples.calls(text, r"python \S*(?:train|train_lm|infer_dist)\.py"):
        assert used(words) <= training, (script, words)


@BOTH
def test_the_listed_names_exist(text):
    listed = examples.listed_names(text)
    assert listed
    for module, names in listed:
        assert not [name for name in names if not hasattr(importlib.import_module(module), name)], module


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "voice"
    with mock.patch.dict(voices.TEXTS, char=string.ascii_lowercase + string.digits + ",.?!'"):
        write_bundle(folder, voices.tiny_bundle())
    return folder


@pytest.mark.parametrize("code", PYTHON, ids=lambda code: re.sub(r"\W+", "-", code)[:40])
def test_the_python_runs(code, voice, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in set(re.findall(r'"(\w+\.(?:wav|flac))"', code)):
        soundfile.write(name, tones.speak("bad cafe lid a hike"), 24000)
    if ".edit(" in code:  # which would rightly refuse these tones as a recording of the example's words
        monkeypatch.setattr("tts_core.synthesizers.f5.edit_plan._MAX_MISFIT", float("inf"))
        monkeypatch.setattr("tts_core.synthesizers.f5.edit_plan.EditPlanner._check_fit", lambda *_: None)
    codec = STORED / "format_1/bundles/token_f5/semantic_tokenizer"
    shutil.copytree(codec if "load_codec" in code else voice, "exp/export")
    shutil.copytree(STORED / "format_2/bundles/llm_f5/llm", "exp/lm/export")
    if "sherpa_onnx" in code:  # which ends its process if it dislikes a file
        (tmp_path / "my-voice").symlink_to(voices.Exported.shared(tmp_path_factory, "char").folder)
        subprocess.run([sys.executable, "-c", code], check=True)
    elif "OpenAI" in code:
        with serving("--model", f"anna={voice}", models=()) as server:
            exec(re.sub(r"http://[\w.]+:\d+", server.url("http"), code), {})
    else:  # a page's later examples go on from its first
        exec(code, {"tts_core": tts_core, "voice": tts_core.load(voice), "play": print, "__name__": "example"})


def test_recipes_import_only_the_documented_names():
    public = {f"{module}.{name}" for module, names in examples.listed_names(TODAY) for name in names}
    for module in (tts_core, recipe):
        public |= {module.__name__, *(f"{module.__name__}.{name}" for name in module.__all__)}
    for path in (*examples.ROOT.glob("egs/*/TTS/*/*.py"), *examples.ROOT.glob("egs/*/TTS/*/local/*.py")):
        imported = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("tts_core", "tts_core.recipe"):
                imported.add(ast.unparse(node))
        ours = {each for each in imported if each.split(".")[0] in ("tts_core", "tests", "tools", "egs")}
        assert ours <= public, path
