"""The rooms of the asterisk_en recipe, and the table of the fillets_nl recipe."""

import csv
import runpy

import numpy as np
import pytest
import soundfile
from lhotse import Recording, SupervisionSegment

from tests import vowels
from tests.recipes.shell import EGS
from tts_core.audio.condition import measure_condition
from tts_core.data.features import cut_audio
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts


def test_a_simulated_room_has_its_noise_and_leaves_the_test_set_dry(tmp_path):
    pytest.importorskip("pyroomacoustics")
    script = runpy.run_path(str(EGS / "asterisk_en/TTS/f5_tts/local/simulate_room.py"))
    soundfile.write(tmp_path / "a.wav", vowels.speak("aoi sao iso aoi ois", 200, False), vowels.RATE)
    dry = Recording.from_file(tmp_path / "a.wav").to_cut()
    dry.supervisions = [SupervisionSegment("a", "a", 0, dry.duration, text="a")]
    for split in SPLITS:
        write_cuts(manifest_path(tmp_path / "dry", split), [dry])
    script["simulate"](script["Flags"]("noise", tmp_path / "dry", tmp_path / "cuts", tmp_path / "room"))
    [train], [test] = (read_cuts(manifest_path(tmp_path / "cuts", split)) for split in ("train", "test"))
    assert measure_condition(cut_audio(train, 48000).numpy(), 48000).snr_db == pytest.approx(10, abs=2.5)
    assert test.to_dict() == dry.to_dict()

    response = script["impulse_response"](script["Room"](), 0.2)
    remaining_db = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1] / np.square(response).sum() + 1e-20)
    assert 2 * ((remaining_db < -5) & (remaining_db > -35)).sum() / 48000 == pytest.approx(0.2, rel=0.15)


def test_only_the_recorded_lines_of_the_two_fish_are_listed(tmp_path):
    script = runpy.run_path(str(EGS / "fillets_nl/TTS/f5_tts/local/list_dialogue.py"))
    lines = {
        "a-m-1": ("small", r"Zeg \"één\", twee."),
        "a-v-1": ("big", "Ja."),
        "a-x-1": ("viking", "Nee."),
        "a-v-2": ("big", "Het kostte %1 uur."),
        "lost": ("big", "Weg."),
    }
    (tmp_path / "script/cave").mkdir(parents=True)
    (tmp_path / "sound/cave/nl").mkdir(parents=True)
    calls = (
        f'dialogId("{name}", "font_{who}", "Hi (there).")\ndialogStr("{text}")\n' for name, (who, text) in lines.items()
    )
    (tmp_path / "script/cave/dialogs_nl.lua").write_text("\n".join(calls), "utf-8")
    for name in lines.keys() - {"lost"}:
        (tmp_path / f"sound/cave/nl/{name}.ogg").touch()
    script["write_table"](script["Flags"](tmp_path, tmp_path / "table.csv"))
    with (tmp_path / "table.csv").open(encoding="utf-8") as table:
        rows = [(row["id"], row["text"], row["speaker"]) for row in csv.DictReader(table)]
    assert rows == [("cave_a-m-1", 'Zeg "één", twee.', "small"), ("cave_a-v-1", "Ja.", "big")]
