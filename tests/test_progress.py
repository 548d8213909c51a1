import sys

import pytest

from tests.ranks import wait_until
from tts_core.base.errors import UserError, short_errors
from tts_core.runtime import progress


@pytest.mark.parametrize(("is_terminal", "shown"), [(False, "Speaking: 1/3 requests in 00:0"), (True, "| 1/3 [00:0")])
def test_progress_is_shown_while_one_item_takes_long(capsys, monkeypatch, is_terminal, shown):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_S", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    for item in progress.with_progress("abc", 3, "requests", "Speaking"):
        if item == "b":
            wait_until(lambda: shown in capsys.readouterr().err)
    assert ("\r" in capsys.readouterr().err) == is_terminal


def test_an_error_stands_on_a_line_of_its_own_above_an_open_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    items = progress.with_progress("abc", 3, "cuts", "Reading")
    with pytest.raises(SystemExit), short_errors():
        raise UserError(f"{next(items)} is bad")
    items.close()
    assert "\rerror: a is bad\n" in capsys.readouterr().err


def test_quick_work_leaves_nothing_in_a_log(capsys):
    assert list(progress.with_progress("abc", None, "letters", "Reading")) == ["a", "b", "c"]
    assert capsys.readouterr().err == ""
