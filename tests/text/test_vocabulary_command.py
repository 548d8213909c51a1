import pytest
from lhotse import MonoCut, SupervisionSegment

from tests.checkpoint.parts import tiny_bundle
from tts_core.checkpoint.bundle import write_bundle
from tts_core.cli.main import main
from tts_core.data.manifests import write_cuts
from tts_core.text.tokenizer import TextConfig, Tokenizer

TEXTS = ["The cat sat on the mat.", "Then the 3 men left the hat!"]


def cutset(path, texts):
    supervisions = [SupervisionSegment(str(index), "audio", 0, 1, text=text) for index, text in enumerate(texts)]
    write_cuts(path, [MonoCut(segment.id, 0, 1, 0, supervisions=[segment]) for segment in supervisions])
    return path


def vocabulary(output_dir, *args):
    main(["vocabulary", *map(str, args), "--output-dir", str(output_dir)])
    return Tokenizer.load(output_dir / "tokens.txt")


def test_flags_choose_the_front_end_and_every_cutset_is_covered(tmp_path, capsys):
    cuts = cutset(tmp_path / "a.jsonl.gz", ["A a"]), cutset(tmp_path / "b.jsonl.gz", ["2"])
    tokenizer = vocabulary(tmp_path / "out", *cuts, "--lowercase", "True", "--spell_out", "en")
    assert tokenizer.config == TextConfig("char", "en", lowercase=True)
    assert (tmp_path / "out/tokens.txt").read_text(encoding="utf-8") == "▁ 0\na 1\no 2\nt 3\nw 4\n"
    output = capsys.readouterr().out
    assert "5 tokens" in output and "1  'w' (U+0077)" in output


@pytest.mark.parametrize("vocab_size", [20, 500])
def test_sentencepiece_fits_a_tiny_corpus_and_repeats_exactly(tmp_path, vocab_size):
    args = cutset(tmp_path / "a.jsonl.gz", TEXTS), "--frontend", "sentencepiece", "--vocab-size", vocab_size
    first, second = vocabulary(tmp_path / "first", *args), vocabulary(tmp_path / "second", *args)
    assert first.files() == second.files()
    assert len(first.vocabulary) <= vocab_size and first.vocabulary.tokens[0] == " "
    assert all(len(first.encode(text)) < len(text) for text in TEXTS)


@pytest.mark.parametrize("frontend", ["char", "sentencepiece"])
def test_fine_tuning_keeps_the_front_end_and_the_ids_of_a_bundle(tmp_path, capsys, frontend):
    bundle = tmp_path / "bundle"
    old = vocabulary(tmp_path, cutset(tmp_path / "a.jsonl.gz", TEXTS), "--frontend", frontend, "--lowercase", "True")
    write_bundle(bundle, tiny_bundle({"tokenizer": old}, vocab_size=len(old.vocabulary)))
    cuts = cutset(tmp_path / "b.jsonl.gz", ["The ÑÉß cat"])
    new = vocabulary(tmp_path / "out", cuts, "--frontend", "byte", "--pretrained-model-path", bundle)
    assert new == old.with_vocabulary(old.vocabulary.extended("ñéß"))
    assert new.encode(TEXTS[0]) == old.encode(TEXTS[0])
    assert "New tokens: 'ß' (U+00DF), 'é' (U+00E9), 'ñ' (U+00F1)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("texts", "args", "message"),
    [
        ([], ["--pretrained-model-path", ""], "no transcripts"),
        ([], ["--frontend", "sentencepiece"], "no transcripts"),
        (["a", None], [], "cut 1 has no transcript"),
        (TEXTS, ["--frontend", "sentencepiece", "--vocab-size", "5"], "raise --vocab-size"),
        (TEXTS, ["--pretrained-model-path", "/missing"], "/missing is not a folder"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, capsys, texts, args, message):
    with pytest.raises(SystemExit):
        vocabulary(tmp_path / "out", cutset(tmp_path / "a.jsonl.gz", texts), *args)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_bundle_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(SystemExit):
        vocabulary(tmp_path, cutset(tmp_path / "a.jsonl.gz", TEXTS))
    assert "is a bundle" in capsys.readouterr().err
    assert not (tmp_path / "tokens.txt").exists()


@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        (["en"], "Hello.", TextConfig("espeak", "en")),
        (["en_GB.UTF-8"], "Hello.", TextConfig("espeak", "en", espeak_voice="en")),
        (["deu", "--lowercase", "True"], "Hallo.", TextConfig("espeak", "de", espeak_voice="de")),
        (["pt-BR"], "Olá.", TextConfig("espeak", "pt-BR", espeak_voice="pt-br")),
        (["es-AR"], "Hola.", TextConfig("espeak", "es-AR", espeak_voice="es-419")),
        (["zh-CN"], "你好。", TextConfig("pinyin", "zh", espeak_voice="cmn")),
        (["ja"], "山です。", TextConfig("char", "ja", lowercase=True, espeak_voice="ja")),
        (["yo"], "Ẹ n lẹ.", TextConfig("char", lowercase=True, espeak_voice="yo")),
        (["fr", "--frontend", "char"], "3 pommes.", TextConfig("char", "fr", espeak_voice="fr")),
        (["en", "--frontend", "char", "--spell-out", "none"], "Hello.", TextConfig()),
    ],
)
def test_the_language_chooses_what_the_flags_do_not(tmp_path, flags, text, expected):
    pytest.importorskip("piper")
    cuts = cutset(tmp_path / "a.jsonl.gz", [text])
    assert vocabulary(tmp_path / "out", cuts, "--language", *flags).config == expected
    assert (tmp_path / "out/language.txt").read_text().strip() == flags[0]
    assert vocabulary(tmp_path / "out", cuts).config == TextConfig()
    assert not (tmp_path / "out/language.txt").exists()


def test_a_wrong_language_and_unreadable_transcripts_are_explained(tmp_path, capsys):
    pytest.importorskip("piper")
    cuts = cutset(tmp_path / "a.jsonl.gz", ["Привет.", "Пока.", "Это 水."])
    for flags, message in [
        (["Russian"], "not a language code"),
        (["ru"], "1 of 3 transcripts cannot be read"),
        (["de", "--skip-unreadable", "True"], "3 of 3 transcripts cannot be read"),
    ]:
        with pytest.raises(SystemExit, match="1"):
            vocabulary(tmp_path / "out", cuts, "--language", *flags)
        assert message in capsys.readouterr().err
    vocabulary(tmp_path / "out", cuts, "--language", "ru", "--skip-unreadable", "True")
    assert "'水' (U+6C34)" in capsys.readouterr().out


@pytest.mark.parametrize(("code", "expected"), [("pt_BR", "pt\n"), ("deu", "de\n"), ("nb-NO", "no\n"), ("eo", "")])
def test_the_recogniser_gets_its_own_code_for_the_language(code, expected, capsys):
    main(["asr-language", code])
    assert capsys.readouterr().out == expected


def test_a_stopped_count_keeps_its_pieces(tmp_path, monkeypatch):
    cuts, read = cutset(tmp_path / "a.jsonl.gz", "abcdefg"), []
    needed_tokens = Tokenizer.needed_tokens

    def stopping_once(tokenizer, text):
        read.append(text)
        if read == list("abcde"):
            raise KeyboardInterrupt
        return needed_tokens(tokenizer, text)

    monkeypatch.setattr("tts_core.data.token_counts._PIECE_TEXTS", 2)
    monkeypatch.setattr(Tokenizer, "needed_tokens", stopping_once)
    with pytest.raises(SystemExit):
        vocabulary(tmp_path / "out", cuts)
    assert vocabulary(tmp_path / "out", cuts).vocabulary.tokens == tuple(" abcdefg")
    assert read == list("abcde" + "efg")
    assert not list(tmp_path.rglob(".partial*"))
