import pytest
import torch
import torch.nn.functional as F
from lhotse.utils import fastcopy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests import ranks, tiny_tacotron, tones
from tests.checkpoint.parts import assert_same, command, refusal, tiny_bundle
from tests.models.tiny import assert_within
from tests.tasks.tiny_vocoder import train_vocoder, vocoder_flags
from tests.tiny_tacotron import tacotron_flags, train_tacotron
from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.base.tsv import write_tsv
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.checkpoint.store import BEST, load_checkpoint
from tts_core.data.crops import first_frame
from tts_core.data.features import cut_audio, cut_mel
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts
from tts_core.data.speech_batch import alignment
from tts_core.models.tacotron.model import TAIL_FRAMES
from tts_core.pretrained.vocoders import VOCOS_24KHZ
from tts_core.runtime.distributed import World
from tts_core.specs.tacotron import load_tacotron
from tts_core.tasks.aligner.suspects import MISFIT
from tts_core.tasks.tacotron import build
from tts_core.tasks.tacotron.measures import coverage, mel_error, off_alignment, off_diagonal, stop_error
from tts_core.tasks.tacotron.task import TacotronTask
from tts_core.tasks.vocoder.task import VocoderTask

VOCOS = MELS["vocos"]


def mean(metric):
    return (metric.total / metric.weight).item()


def cuts_of(folder, split="train"):
    return list(read_cuts(manifest_path(folder, split)))


@pytest.fixture(scope="module")
def fbank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    return tones.prepare(tones.write_corpus(folder / "download", 16), folder / "data") / "fbank"


@pytest.fixture(scope="module")
def run(fbank, tmp_path_factory):
    exp_dir = tmp_path_factory.mktemp("exp")
    flags = ("--max-steps", 12, "--reduction-steps", 8, "--valid-interval", 6, "--sample-interval", None)
    train_tacotron(
        tacotron_flags(fbank, exp_dir, *flags, "--tensorboard", True, "--oom-check", True, "--save-every-n", 6)
    )
    command("export", "--exp-dir", exp_dir)
    return exp_dir


@pytest.fixture(scope="module")
def forced(fbank, run):
    command("teacher-forced-mels", "--model", run / "export", "--manifest-dir", fbank, "--output-dir", run / "forced")
    return run / "forced"


@pytest.mark.parametrize("padding", [0.0, -23.03])
def test_the_mel_error_goes_by_lengths(padding):
    mel = torch.full((2, 4, 3), padding)
    mel[0, :1], mel[1] = 5, 0  # real frames may hold zeros
    assert mean(mel_error(torch.ones(2, 4, 3), mel, torch.tensor([1, 4]))) == pytest.approx((4 + 4 * 1) / 5)


def test_every_item_has_the_same_stop_targets_padded_or_not():
    logits = torch.zeros(2, 9 + TAIL_FRAMES, requires_grad=True)
    stop_error(logits, torch.tensor([9, 3])).total.backward()
    stops = [1] * (1 + TAIL_FRAMES)
    assert (-logits.grad.sign()).tolist() == [[-1] * 8 + stops, [-1] * 2 + stops + [0] * 6]


def test_only_sharp_attention_on_the_diagonal_scores_well():
    frames, lengths = torch.arange(40), (torch.tensor([40]), torch.tensor([10]))

    def scores(weights):
        padded = F.pad(weights.float(), (0, 3, 0, 5))[None]
        padded[0, 40:, 0] = 1
        return mean(coverage(padded, *lengths)), mean(off_diagonal(padded, *lengths))

    assert scores(F.one_hot(frames // 4, 11)) == pytest.approx((1, 0), abs=0.03)
    stuck, racing = F.one_hot(frames * 0, 11), F.one_hot(frames.clamp(max=10), 11)
    for weights in (stuck, racing, torch.full((40, 11), 1 / 11), racing * (frames < 10)[:, None]):
        covered, off = scores(weights)
        assert covered <= 0.25 and off > 0.5


def test_attention_costs_more_the_further_it_is_from_the_spoken_token():
    spoken = torch.arange(12)[None] // 4

    def cost(weights):
        return mean(off_alignment(weights.float(), torch.tensor([12]), torch.tensor([6]), spoken))

    costs = [*(cost(F.one_hot(spoken + ahead, 7)) for ahead in range(5)), cost(torch.zeros(1, 12, 7))]
    assert costs[0] == 0 and costs == sorted(set(costs))


def test_aligned_cuts_give_the_same_text_and_the_token_of_each_frame(tone_data, tmp_path):
    plain, guided = (
        TacotronTask(tacotron_flags(tone_data / "aligned", tmp_path, "--duration-guidance-weight", weight), World())
        for weight in (0, 2)
    )
    cuts = cuts_of(tone_data / "aligned")[:3]
    expected, batch = plain.collate(cuts), guided.collate(cuts)
    for row, cut in enumerate(cuts):
        count, (_, frames) = expected.text.num_tokens[row], alignment(cut)
        assert batch.text.num_tokens[row] == count and batch.text.ids[row, :count].equal(expected.text.ids[row, :count])
        assert batch.spoken[row, : batch.num_frames[row]].bincount().tolist() == [frames[0] + frames[1], *frames[2:]]
    [loss] = guided.losses({"model": guided.roles["model"].module}, batch, 0)
    value = {name: mean(metric) for name, metric in loss.metrics.items()}
    others = (value["mel_before_postnet"] + value["mel"]) / 2 + 0.01 * value["stop"]
    assert loss.value.item() == pytest.approx(others + 2 * value["off_alignment"])


def test_the_loss_is_the_published_sum(fbank, tmp_path):
    task = TacotronTask(tacotron_flags(fbank, tmp_path, "--guided-attention-weight", 3), World())
    [loss] = task.losses({"model": task.roles["model"].module}, task.collate(cuts_of(fbank)[:2]), 0)
    value = {name: mean(metric) for name, metric in loss.metrics.items()}
    expected = (value["mel_before_postnet"] + value["mel"]) / 2 + 0.01 * value["stop"] + 3 * value["off_diagonal"]
    assert loss.value.item() == pytest.approx(expected) == value["loss"]


def test_the_start_frame_is_random_until_the_reduction_factor_drops_to_one(fbank, tmp_path):
    flags = ("--reduction-factor", 2, "--final-reduction-factor", 1, "--reduction-steps", 8)
    task, calls = TacotronTask(tacotron_flags(fbank, tmp_path, *flags), World()), []
    model, batch = task.roles["model"].module, task.collate(cuts_of(fbank)[:1])
    batch = batch._replace(mel=batch.mel[:, :6], num_frames=torch.tensor([6]))
    model.register_forward_pre_hook(lambda _, inputs: calls.append(inputs))
    for step in range(12):
        next(task.losses({"model": model}, batch, step))
    assert all(mel[:, : int(count)].equal(batch.mel[:, -int(count) :]) for _, mel, count, _ in calls)
    seen = [(reduction, 6 - int(num_frames)) for *_, num_frames, reduction in calls]
    assert (set(seen[:8]), set(seen[8:])) == ({(2, 0), (2, 1)}, {(1, 0)})


def test_each_validation_logs_its_plots_audio_and_coverage(run):
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    pictures = ("attention", "teacher-forced-and-true-mel", "generated-mel", "generated-attention")
    logged = [board.Images(f"samples/{name}") for name in pictures]
    for events in (*logged, board.Audio("samples/generated"), board.Scalars("valid/coverage")):
        assert [event.step for event in events][-1] == 12
    assert {path.name.split("-")[1] for path in run.glob("samples/*")} == {"6", "12"}
    first, last = board.Scalars("valid/mel")
    assert last.value < first.value and (run / BEST).exists()


def test_a_checkpoint_speaks_at_the_reduction_factor_that_it_has_reached(run, tmp_path):
    command("export", "--checkpoint", run / "checkpoint-6.pt", "--output-dir", tmp_path)
    assert [int(load_tacotron(read_bundle(each))[0].reduction) for each in (tmp_path, run / "export")] == [6, 4]


def test_two_ranks_agree_and_resume_across_the_drop_to_the_weights_of_an_unbroken_run(fbank, tmp_path):
    assert ranks.finish(ranks.start(tiny_tacotron.unbroken_and_resumed, (fbank, tmp_path))) == [0, 0]
    unbroken, resumed = (load_checkpoint(tmp_path / name / "checkpoint-4.pt") for name in ("unbroken", "resumed"))
    assert_same(resumed["model_avg"], unbroken["model_avg"])
    for rank in (0, 1):
        assert_same(torch.load(tmp_path / f"rank-{rank}.pt", weights_only=True), unbroken["model"])
    command("average", "--exp-dir", tmp_path / "resumed", "--iter", 4, "--avg", 1)
    assert load_checkpoint(tmp_path / "resumed/checkpoint-4-avg-1.pt")["model"]["reduction"] == 4


def test_the_blocks_compile_whole_and_give_the_same_gradients(fbank, tmp_path):
    task, gradients = TacotronTask(tacotron_flags(fbank, tmp_path), World()), []
    role, batch = task.roles["model"], task.collate(cuts_of(fbank)[:2])
    for blocks in ((), role.blocks):
        for block in blocks:
            block.compile(fullgraph=True, backend="aot_eager")
        torch.manual_seed(0)
        [loss] = task.losses({"model": role.module}, batch, 0)
        gradients.append(torch.autograd.grad(loss.value, list(role.module.parameters())))
    assert len(role.blocks) == 3
    assert_within(*gradients, 1e-5)


def test_it_trains_in_bfloat16_on_the_originals_mel(fbank, tmp_path):
    flags = (
        "--mel",
        "tacotron",
        "--on-the-fly-feats",
        True,
        "--dtype",
        "bfloat16",
        "--vocoder",
        None,
        "--max-steps",
        1,
    )
    config = train_tacotron(tacotron_flags(fbank, tmp_path, *flags)).blueprint.config
    assert (config["mel"]["hop_length"], config["vocoder"]) == (300, "mel-fit")
    assert load_checkpoint(tmp_path / BEST)["best_valid_loss"] < 5


def test_the_default_mel_is_that_of_the_published_vocos(fbank, tmp_path):
    config = TacotronTask(tacotron_flags(fbank, tmp_path, "--vocoder", None), World()).blueprint.config
    assert (config["mel"]["name"], config["vocoder"]) == ("vocos", VOCOS_24KHZ)


def test_speakers_get_voices_and_a_run_keeps_them(fbank, tmp_path):
    def name(*speakers):
        for split in ("train", "valid"):
            cuts = cuts_of(fbank, split)
            for number, cut in enumerate(cuts):
                cut.supervisions[0].speaker = speakers[number % len(speakers)] if split == "train" else "stranger"
            write_cuts(manifest_path(tmp_path, split), cuts)
        return tacotron_flags(tmp_path, tmp_path / "exp", "--tokens", fbank.parent / "lang/tokens.txt")

    task = train_tacotron(name("zoe", "zoe", "al", None))
    assert task.collate(cuts_of(tmp_path)[:4] + cuts_of(tmp_path, "valid")[:1]).text.voices.tolist() == [0, 0, 1, 2, 2]
    with pytest.raises(UserError, match=r"speakers is \['al', 'zoe'\], was \['zoe', 'al'\]"):
        train_tacotron(name("al", "al", "zoe"))


def test_a_reduction_factor_cannot_rise(fbank, tmp_path, capsys):
    with pytest.raises(SystemExit):
        tacotron_flags(fbank, tmp_path, "--reduction-factor", 1, "--final-reduction-factor", 2)
    assert "--reduction-factor must be from" in capsys.readouterr().err


def test_teacher_forced_mels_match_the_recordings_frame_for_frame_whatever_the_batch(fbank, run, forced, tmp_path):
    sources = ("--model", run / "export", "--manifest-dir", fbank.parent / "cuts")  # with no stored mels
    command("teacher-forced-mels", *sources, "--output-dir", tmp_path, "--max-duration", 0.1)
    for split in ("train", "valid"):
        for true, batched, alone in zip(*(cuts_of(each, split) for each in (fbank, forced, tmp_path)), strict=True):
            assert true.id == batched.id and cut_audio(true, 24000).equal(cut_audio(batched, 24000))
            assert 0.1 < (cut_mel(batched, VOCOS) - cut_mel(true, VOCOS)).abs().mean() < 2
            assert_within(cut_mel(batched, VOCOS), cut_mel(alone, VOCOS), 0.1)  # the archives round to 1/32


def test_a_vocoder_learns_from_the_teacher_forced_mels_to_the_true_audio(forced, tmp_path):
    task, inputs = VocoderTask(vocoder_flags(forced, tmp_path), World()), []
    generator, whole = task.roles["model"].module, cuts_of(forced)[0]
    generator.register_forward_pre_hook(lambda _, given: inputs.extend(given))
    crops = list(task.cropping.crops([whole], seed=0, epoch=1))
    next(task.losses({"model": generator}, task.collate(crops), 0))
    expected = [cut_mel(whole, VOCOS)[first_frame(crop) :][:8].T for crop in crops]
    assert len(crops) > 5 and inputs.pop().equal(torch.stack(expected))

    task.evaluate(task.collate([whole, fastcopy(whole, custom=None)]))  # the second is an ordinary cut
    for given, on_the_fly in zip(inputs, (False, True), strict=True):
        assert given[0].T[: whole.num_frames].equal(cut_mel(whole, VOCOS, on_the_fly))


def test_a_vocoder_of_another_mel_is_refused(forced, tmp_path):
    with pytest.raises(UserError, match="teacher-forced vocos mel, and this vocoder takes the bigvgan mel"):
        train_vocoder(vocoder_flags(forced, tmp_path, "--mel", "bigvgan"))
    with pytest.raises(UserError, match="cannot take the tacotron mel"):
        train_vocoder(vocoder_flags(forced, tmp_path, "--mel", "tacotron", "--generator", "bigvgan-tiny"))


def test_tacotron_does_not_learn_from_its_own_mels(fbank, forced, tmp_path):
    with pytest.raises(UserError, match="teacher-forced"):
        train_tacotron(tacotron_flags(forced, tmp_path, "--tokens", fbank.parent / "lang/tokens.txt"))


def test_mistakes_in_teacher_forcing_cost_no_file(fbank, run, tmp_path, capsys):
    write_bundle(tmp_path / "f5", tiny_bundle())
    before = manifest_path(fbank, "train").read_bytes()
    for flags, message in (
        (("--model", tmp_path / "f5"), "kind f5, where tacotron is needed"),
        (("--output-dir", fbank), "would overwrite"),
        (("--manifest-dir", tmp_path), "does not exist"),
        (("--filter-max-duration", 0.4), "no cut"),
    ):
        usual = ("--model", run / "export", "--manifest-dir", fbank, "--output-dir", tmp_path / "out")
        assert message in refusal(capsys, "teacher-forced-mels", *usual, *flags)
    assert manifest_path(fbank, "train").read_bytes() == before and not list(tmp_path.glob("out/*.gz"))


def test_every_speaker_gets_an_embedding_and_a_stored_run_keeps_its_own(fbank, tmp_path, monkeypatch):
    cuts = cuts_of(fbank)[:4]
    for cut, name in zip(cuts, "abcc", strict=True):
        cut.supervisions[0].speaker = name

    def flags(count, exp_dir):
        for split in ("train", "valid"):
            write_cuts(manifest_path(tmp_path / "fbank", split), cuts[:count])
        return tacotron_flags(tmp_path / "fbank", tmp_path / exp_dir, "--tokens", fbank.parent / "lang/tokens.txt")

    monkeypatch.setattr(build, "_CUTS_TO_SURVEY", 2)
    train_tacotron(flags(2, "old"))
    assert build.build_model(flags(4, "old"))[1].speakers == ("a", "b")
    assert build.build_model(flags(4, "new"))[1].speakers == ("c", "a", "b")


def test_a_transcript_that_the_aligner_left_out_is_not_trained_on_until_it_is_corrected(fbank, tmp_path):
    wrong, corrected, *_ = cuts = cuts_of(fbank)
    for split in ("train", "valid"):
        write_cuts(manifest_path(tmp_path / "fbank", split), cuts)
    rows = [(wrong.id, MISFIT, wrong.supervisions[0].text), (corrected.id, MISFIT, "its old text")]
    write_tsv(tmp_path / "aligned/suspects.tsv", ("id", "note", "text"), rows)
    train_tacotron(tacotron_flags(tmp_path / "fbank", tmp_path / "exp", "--tokens", fbank.parent / "lang/tokens.txt"))
    [line] = (tmp_path / "exp/log/left-out-train.txt").read_text().splitlines()
    assert line.startswith(f"cut {wrong.id}: the transcript does not fit")
