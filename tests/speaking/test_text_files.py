import pytest

from tests.checkpoint.parts import refusal


@pytest.mark.parametrize(("saved_as", "named"), [("utf-8-sig", "utf-8"), ("utf-16", "utf-16")])
def test_a_byte_order_mark_that_contradicts_the_encoding_is_refused(tmp_path, capsys, saved_as, named):
    (tmp_path / "a.txt").write_text("one", saved_as)
    flags = ("--text-file", tmp_path / "a.txt", "--encoding", "cp1252", "--output", tmp_path / "a.wav")
    assert f"give --encoding {named}" in refusal(capsys, "synthesize", *flags)
