"""Importing the community's fine-tunes of F5-TTS, each with its own case, language and vocabulary."""

from string import ascii_letters

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.checkpoint.parts import command, open_bundle, write_vocab
from tests.models.tiny import architecture, upstream_f5
from tests.peers import f5_tts
from tts_core.text.vocabulary import Vocabulary

SPANISH = (" ", *ascii_letters, *"ñóáé,.0123456789")
BASE = (*SPANISH, ";", "zhong1")


def upstream_ids(text, vocab):
    upstream = f5_tts("model.utils")
    table = upstream.get_tokenizer(vocab, "custom")[0]
    return upstream.list_str_to_idx(upstream.convert_char_to_pinyin([text]), table)[0].tolist()


@pytest.fixture
def imported(tmp_path):
    """Fine-tunes F5-TTS's model for one update on a text, imports it, and returns its tokenizer."""

    def run(tokens, corpus, *flags, is_pruned=False):
        vocab = write_vocab(tmp_path / "vocab.txt", tokens)
        model = upstream_f5(architecture(vocab_size=f5_tts("model.utils").get_tokenizer(vocab, "custom")[1]))
        optimizer, ids = torch.optim.AdamW(model.parameters()), torch.tensor([upstream_ids(corpus, vocab)])
        model.transformer(*torch.randn(2, 1, 30, 100), ids, torch.rand(1)).square().mean().backward()
        optimizer.step()
        state = {} if is_pruned else {"optimizer_state_dict": optimizer.state_dict()}
        torch.save({"model_state_dict": model.state_dict(), **state}, tmp_path / "model.pt")
        hints = "--variant", "v1", "--mel", "vocos", *flags
        command("import-model", tmp_path / "model.pt", "--output-dir", tmp_path / "bundle", *hints)
        return open_bundle(tmp_path / "bundle")[0].tokenizer

    return run


@pytest.mark.parametrize(
    ("corpus", "flags", "expected"),
    [("hola, ana.", (), "hola"), ("Hola, Ana.", (), "Hola"), ("hola, ana.", ("--lowercase", False), "Hola")],
)
def test_the_optimizer_shows_the_case_of_the_corpus(imported, corpus, flags, expected):
    assert imported(BASE, corpus, *flags).normalize("Hola") == expected


def test_what_is_only_assumed_is_printed_with_its_cure(imported, capsys):
    assert imported(BASE, "hola", is_pruned=True).normalize("Tengo 25") == "Tengo twenty five"
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("English or Chinese", "--language CODE", "--lowercase True"))
    tokenizer = imported(BASE, "hola", "--language", "es", "--lowercase", True, is_pruned=True)
    assert tokenizer.normalize("Tengo 25") == "tengo veinticinco"
    assert capsys.readouterr().out.endswith("It reads text in lower case, and numbers in es.\n")


@pytest.mark.parametrize("tokens", [BASE, SPANISH, (*SPANISH, "", ""), (*SPANISH[:9], "", *SPANISH[9:], "ó", "ü")])
def test_a_text_gets_the_ids_that_f5_tts_gives_it(imported, tmp_path, tokens):
    text = "Mañana; canción."
    assert imported(tokens, "Hola").encode(text) == upstream_ids(text, tmp_path / "vocab.txt")


def test_a_corpus_that_kept_its_marks_was_not_converted(imported):
    assert imported((*SPANISH, ";"), "Hola").tokens("Mañana;") == list("Mañana;")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(["", " ", "a", "b", "a1", "é", "\u3000"]), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_any_vocabulary_has_the_size_and_the_ids_that_f5_tts_gives_it(tmp_path_factory, lines, end):
    path = tmp_path_factory.getbasetemp() / "any-vocab.txt"
    path.write_bytes("".join(line + end for line in lines).encode())
    (table, size), ours = f5_tts("model.utils").get_tokenizer(path, "custom"), Vocabulary.read_as_f5(path)
    assert len(ours) == size
    assert {token: ours.ids([token])[0] for token in ours.heard} == {t: i for t, i in table.items() if t and i < size}
