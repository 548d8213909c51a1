"""tts-core align, with the room front end, in several processes, and from a pretrained aligner."""

from dataclasses import replace

import pytest
import torch

from tests import tones
from tts_core.audio.rooms import in_random_rooms
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.data.speech_batch import SpeechCollator
from tts_core.models.layers import length_mask
from tts_core.specs.f5 import AlignerSpec
from tts_core.tasks.aligner.schedule import fine_tuning_schedule
from tts_core.tasks.aligner.task import AlignerTask
from tts_core.train.task import MODEL


def align(data, output_dir, *flags):
    inputs = ("--manifest-dir", data / "fbank", "--tokens", data / "lang/tokens.txt", "--device", "cpu")
    tones.command("align", *inputs, "--output-dir", output_dir, "--max-duration", 6, "--keep-misfits", True, *flags)
    return output_dir


def test_several_processes_and_streamed_pieces_give_the_same_manifests(tone_data, tmp_path, monkeypatch):
    monkeypatch.setattr("tts_core.tasks.aligner.run._PIECE_CUTS", 5)
    monkeypatch.setattr("tts_core.tasks.aligner.run._TRAINING_PIECES", 2)
    flags = ("--max-steps", 5, "--track-pitch", True)
    alone, shared = (align(tone_data, tmp_path / str(jobs), *flags, "--num-jobs", jobs) for jobs in (1, 2))
    for split in SPLITS:
        cuts = list(read_cuts(manifest_path(shared, split)))
        assert manifest_path(shared, split).read_bytes() == manifest_path(alone, split).read_bytes()
        assert [cut.id for cut in cuts] == [cut.id for cut in read_cuts(manifest_path(tone_data / "fbank", split))]
        assert all(cut.custom.keys() == {"audio_crc32", "frame_pitch", "token_frames"} for cut in cuts)


def test_the_front_end_learns_to_undo_rooms_and_fine_tuning_leaves_it(tone_data, tmp_path):
    bundle = read_bundle(align(tone_data, tmp_path, "--max-steps", 40, "--room-front-end", True) / "aligner")
    spec = AlignerSpec.of(bundle)
    task, collate = AlignerTask(spec, 1, bundle), SpeechCollator(spec.tokenizer, spec.mel, edge_silence=True)
    batch = collate(list(read_cuts(manifest_path(tone_data / "fbank", "valid"))) * 8)
    torch.manual_seed(0)
    heard = in_random_rooms(batch.mel, length_mask(batch.num_frames, batch.mel.shape[1]), spec.mel)
    dry, raw = (task.model.features(mel, batch.num_frames, is_dry=True) for mel in (batch.mel, heard))
    assert (task.model.features(heard, batch.num_frames) - dry).square().mean() < 0.8 * (raw - dry).square().mean()

    next(task.losses({MODEL: task.model}, batch, 0)).value.backward()
    assert all((weight.grad is None) == name.startswith("room.") for name, weight in task.model.named_parameters())

    grown = spec.tokenizer.with_vocabulary(spec.tokenizer.vocabulary.extended("é"))
    rows = AlignerTask(AlignerSpec(replace(spec.arch, vocab_size=len(grown.vocabulary)), spec.mel, grown), 1, bundle)
    assert torch.equal(*rows.model.sound_embed.weight[grown.vocabulary.ids("eé")])


@pytest.mark.parametrize("longest_s", [5, 59])
def test_more_speech_gets_more_updates_and_one_long_cut_does_not_set_the_batch(longest_s):
    schedules = [fine_tuning_schedule([3.0] * count + [longest_s]) for count in (10, 40, 500, 100_000)]
    steps = [each.num_steps for each in schedules]
    assert steps == sorted(set(steps)) and steps[-1] == 1000 and {each.batch_s for each in schedules} == {20}
