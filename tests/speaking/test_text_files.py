import zipfile

import pytest

from tests.checkpoint.parts import refusal


@pytest.mark.parametrize(("saved_as", "named"), [("utf-8-sig", "utf-8"), ("utf-16", "utf-16")])
def test_a_byte_order_mark_that_contradicts_the_encoding_is_refused(tmp_path, capsys, saved_as, named):
    (tmp_path / "a.txt").write_text("one", saved_as)
    flags = ("--text-file", tmp_path / "a.txt", "--encoding", "cp1252", "--output", tmp_path / "a.wav")
    assert f"give --encoding {named}" in refusal(capsys, "synthesize", *flags)


@pytest.mark.parametrize(
    ("member", "content", "kind", "tool"),
    [
        ("mimetype", "application/epub+zip", "an EPUB", "pandoc"),
        ("word/document.xml", "<w:document/>", "a Word document", "pandoc"),
        (None, "%PDF-1.4\n1 0 obj", "a PDF", "pdftotext"),
        (None, "{\\rtf1 one}", "an RTF document", "pandoc"),
    ],
)
def test_a_document_is_refused_by_its_kind_whatever_its_name(tmp_path, capsys, member, content, kind, tool):
    (tmp_path / "book").write_text(content)
    if member:
        with zipfile.ZipFile(tmp_path / "book", "w") as archive:
            archive.writestr(member, content)
    for source, target in (("--text-file", "--output"), ("--input", "--output-dir")):
        message = refusal(capsys, "synthesize", source, tmp_path / "book", target, tmp_path / "a.wav")
        assert f"is {kind}, not text" in message and tool in message
