"""The folder and its table, which the page shares with the terminal."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.data.corpus.sources import open_corpus
from tts_core.studio.clips import Clip, Table, one_line
from tts_core.studio.project import Project

TYPED = st.text("ab é猫\"'=-+@,;|\t\n<>\\", max_size=12).map(one_line)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(TYPED, TYPED, st.booleans()), min_size=1, max_size=3))
def test_the_page_and_the_recipe_read_what_was_typed(tmp_path_factory, typed):
    table = Table(tmp_path_factory.getbasetemp() / "typed/clips.tsv")
    clips = [
        Clip(f"c{n}", "a b.wav", n, n + 0.5, text, flag, not flag, draft) for n, (text, draft, flag) in enumerate(typed)
    ]
    table.write(clips)
    assert table.read() == clips
    rows, _ = open_corpus(table.path, table.path.parent / "out")
    assert [(row.id, row.text, row.end_s, row.is_kept) for row in rows] == [
        (c.id, c.text, c.end_s, c.is_kept) for c in clips
    ]


def test_a_table_from_a_spreadsheet_keeps_its_own_columns(tmp_path):
    table = Table(tmp_path / "clips.tsv")
    table.path.write_text(
        "\ufeffSpeaker;File;Text;Keep;Mood\r\nann;a.wav;Hello.;Yes;glad\r\n;;;;\r\nbob;b.wav;Bye.;;\r\n"
    )
    table.delete("b")
    assert table.read() == [Clip("a", "a.wav", text="Hello.", is_kept=True, others={"Speaker": "ann", "Mood": "glad"})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav\tHello.\n", "lost its header"),
        ("audio\tstart\ttext\na.wav\tsoon\tHello.\n", "line 2: 'start' is 'soon'"),
    ],
)
def test_a_damaged_table_is_not_written_over(tmp_path, text, message):
    (path := tmp_path / "clips.tsv").write_text(text)
    with pytest.raises(UserError, match=message):
        Table(path).delete("a")
    assert path.read_text() == text


def test_a_folder_with_another_use_is_refused(tmp_path, project):
    Project(tmp_path / "new").check_ours()
    project.check_ours()
    with pytest.raises(UserError, match="holds other files"):
        Project(tmp_path).check_ours()
    (project.data / "options.txt").write_text("metadata=../elsewhere\nlanguage=en\n")
    with pytest.raises(UserError, match=r"now trains on \.\./elsewhere"):
        project.check_ours()


def test_the_language_can_change_only_until_the_first_clip(project):
    project.set_up("de")
    project.table.write([Clip("a", "a.wav", text="Hallo.")])
    project.set_up(None)
    with pytest.raises(UserError, match="has recordings in de"):
        project.set_up("fr")
    assert project.language == "de"
