"""What users stored still opens. When one of these fails, mend the code: the stored files never change."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tts_core
from tests.released import forward, stored
from tests.tones import command
from tts_core.checkpoint.bundle import FORMAT_VERSION, read_bundle, write_bundle
from tts_core.checkpoint.spec import stored_lexicon
from tts_core.checkpoint.store import load_checkpoint
from tts_core.data.manifests import SPLITS, language_of, manifest_path, read_cuts, speaker_of
from tts_core.evaluate.verdicts import read_verdict
from tts_core.specs.f5 import AlignerSpec, f5_spec_of
from tts_core.specs.llm_f5 import flow_of
from tts_core.specs.speech_lm import LmSpec
from tts_core.specs.tacotron import TacotronSpec
from tts_core.studio.clips import Clip
from tts_core.studio.project import Project
from tts_core.studio.script import Script
from tts_core.tasks.cleaner.marks import ROOM, count_treatments
from tts_core.tasks.starting_point import recorded_bundle

HERE = Path(__file__).parent
FORMATS = sorted(path.name for path in HERE.glob("format_*"))
RUNS = {each: json.loads((HERE / each / "runs.json").read_text()) for each in FORMATS}
ALL_RUNS = [(each, name) for each in FORMATS for name in RUNS[each]]
UPDATES = 12
in_format_3 = pytest.mark.parametrize("format", ["format_3"])


def with_expected(names):
    return [(each, name) for each in FORMATS for name in names if (HERE / each / f"expected/{name}.npz").exists()]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return {each: stored.open_copy(HERE / each, tmp_path_factory.mktemp("released") / each) for each in FORMATS}


@pytest.fixture
def folder(copies, format, monkeypatch):
    monkeypatch.chdir(copies[format])  # the runs' flags are relative
    return copies[format]


@pytest.fixture
def own_folder(folder, tmp_path, monkeypatch):
    """For a test that changes it."""
    monkeypatch.chdir(copy := shutil.copytree(folder, tmp_path / "project"))
    return copy


def checkpoint_of(folder, name):
    return folder / f"checkpoints/{name}/checkpoint-{UPDATES}.pt"


def assert_as_stored(found, expected):
    assert found
    for key, array in found.items():
        wanted = expected[key]
        tolerance = 1e-3 * (wanted.std() or abs(wanted).max()) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(array, wanted, rtol=0, atol=tolerance, err_msg=key, strict=True)


def assert_same_pass(folder, name, bundle):
    found = {f"{name}:{key}": array for key, array in forward.forward_pass(bundle).items()}
    assert_as_stored(found, np.load(folder / "forward.npz"))


def assert_passes_unless_misread(folder, name):
    bundle = read_bundle(folder / name)
    assert_same_pass(folder, name, bundle)
    matrices = [key for key, weight in bundle.weights.items() if weight.ndim == 2]
    for key in (matrices[0], matrices[-1]):
        misread = replace(bundle, weights={**bundle.weights, key: bundle.weights[key].flip(1)})
        with pytest.raises(AssertionError):
            assert_same_pass(folder, name, misread)


def assert_same_weights(bundle, weights):
    torch.testing.assert_close(load_file(bundle / "model.safetensors"), dict(weights), rtol=0, atol=0)


@pytest.mark.parametrize("name", forward.BUNDLES)
def test_a_network_gives_its_stored_forward_pass_and_would_not_with_misread_weights(name):
    assert_passes_unless_misread(HERE, name)


@pytest.mark.parametrize(
    ("format", "name"), [(each, name) for each, own in forward.OWN_BUNDLES.items() for name in own]
)
def test_a_network_gives_the_forward_pass_in_its_own_folder(format, name, folder):
    assert_passes_unless_misread(folder, name)


@pytest.mark.parametrize(("format", "name"), with_expected(stored.OUTPUTS))
def test_a_vocoder_tokenizer_lm_or_manifest_gives_its_stored_output(format, name, folder):
    assert_as_stored(stored.outputs(name, folder), np.load(folder / f"expected/{name}.npz"))


@pytest.mark.parametrize(("format", "name"), with_expected(stored.SPEECH))
def test_a_bundle_speaks(format, name, folder):
    result = stored.SPEECH[name](lambda bundle: tts_core.load(f"bundles/{bundle}", device="cpu"))
    assert result.duration_s > 0 and result.audio.isfinite().all() and result.audio.any()


@pytest.mark.parametrize(
    ("name", "spec_of"),
    [
        ("f5_padded", f5_spec_of),
        ("token_f5", f5_spec_of),
        ("f5_aligned/aligner", AlignerSpec.of),
        ("tacotron", TacotronSpec.of),
        ("llm_f5/llm", LmSpec.of),
    ],
)
def test_an_old_config_is_read_with_every_key_that_is_written_today(name, spec_of, tmp_path):
    bundle = read_bundle(HERE / "format_1/bundles" / name)
    assert bundle.blueprint.config == json.loads(json.dumps(spec_of(bundle).blueprint().config))
    write_bundle(tmp_path / "new", bundle)
    assert json.loads((tmp_path / "new/config.json").read_text())["format_version"] == FORMAT_VERSION


@pytest.mark.parametrize(("format", "name"), ALL_RUNS)
def test_a_checkpoint_exports_its_weights_settings_and_files(format, name, folder, tmp_path):
    command("export", "--exp-dir", checkpoint_of(folder, name).parent, "--output-dir", tmp_path / "export")
    released = folder / RUNS[format][name]["bundle"]
    assert_same_weights(tmp_path / "export", load_file(released / "model.safetensors"))
    new, old = (read_bundle(each).blueprint for each in (tmp_path / "export", released))
    for key in ("sampling", "reads_prompt", "text", "voices", "default_voice", "prompt_speaker", "other_prompts"):
        assert new.config.get(key) == old.config.get(key), key
    added_at_export = ("llm/", "vocoder/", "lexicon.json")  # the LM's own files are checked with its own run
    assert {file for file in old.files if not file.startswith(added_at_export)} <= set(new.files)


def test_a_checkpoint_exports_its_ema(tmp_path):
    path = checkpoint_of(HERE / "format_1", "f5_padded")
    command("export", "--checkpoint", path, "--weights", "ema", "--output-dir", tmp_path / "export")
    assert_same_weights(tmp_path / "export", torch.load(path)["model_ema"])
    torch.save(torch.load(path) | {"batch_idx_train": 1000}, tmp_path / "checkpoint-1000.pt")
    command("export", "--exp-dir", tmp_path, "--output-dir", tmp_path / "default")  # a long run does so unasked
    assert_same_weights(tmp_path / "default", torch.load(path)["model_ema"])


@pytest.mark.parametrize(("format", "name"), ALL_RUNS)
def test_a_run_goes_on_where_it_stopped(format, name, folder, tmp_path):
    exp_dir, rate = shutil.copytree(folder / "checkpoints" / name, tmp_path / "exp"), 1e-4
    stored.train(RUNS[format][name], "--exp-dir", exp_dir, "--max-steps", UPDATES + 1, "--base-lr", rate)
    old, new = torch.load(checkpoint_of(folder, name)), torch.load(exp_dir / f"checkpoint-{UPDATES + 1}.pt")
    assert (new["epochs_done"], new["batches_done"]) > (old["epochs_done"], old["batches_done"])

    for role, optimizer in (("model", "optimizer"), ("discriminator", "discriminator_optimizer")):
        if role not in old:
            continue
        assert list(new[role]) == list(old[role])  # an optimizer's state finds its weight by order alone
        moves = [(new[role][key] - weight).float().abs().max() for key, weight in old[role].items()]
        assert 0 < torch.stack(moves).median() < 3 * rate
        adams = {index: state for index, state in old[optimizer]["state"].items() if "exp_avg_sq" in state}
        assert adams
        for index, before in adams.items():
            after = new[optimizer]["state"][index]
            assert after["step"] == before["step"] + 1
            assert (after["exp_avg_sq"] >= 0.99 * before["exp_avg_sq"]).all()
    for average in old.keys() & {"model_avg", "model_ema"}:  # neither takes a sample at this update
        torch.testing.assert_close(new[average], old[average], rtol=0, atol=0)


@pytest.mark.parametrize(("format", "run"), [("format_2", HERE / "distilled_run"), ("format_3", "exp/distill/1")])
def test_a_distilled_run_goes_on_with_its_teacher(format, run, folder, tmp_path):
    shutil.copy(Path(run, "checkpoint-2.pt"), tmp_path)
    command("distill", *stored.DISTILLING.split(), "--exp-dir", tmp_path, "--max-steps", 3)
    states = load_checkpoint(tmp_path / "checkpoint-3.pt")["optimizer"]["state"].values()
    assert max(state["step"] for state in states) == 3


@pytest.mark.parametrize("format", FORMATS)
def test_named_sizes_keep_their_shapes(format):
    now = json.loads(json.dumps(stored.named_sizes()))
    for model, sizes in json.loads((HERE / format / "sizes.json").read_text()).items():
        for name, size in sizes.items():
            assert size.items() <= now[model][name].items(), (model, name)


@in_format_3
@pytest.mark.parametrize(
    ("name", "default", "other"),
    [
        ("bundles/base", "tenor", "alto"),
        ("bundles/f5_aligned", "ann", "bob"),
        ("exp/export", "ann", "bob"),
        ("bundles/f5_padded", "bob", "ann"),
        ("bundles/llm_f5", "bob", "ann"),
    ],
)
def test_a_bundle_speaks_as_each_of_its_speakers(name, default, other, folder):
    voice = tts_core.load(name, device="cpu")
    assert voice.speakers == sorted([default, other])
    brief = {"top_k": 1, "repetition_penalty": 1.5, "max_new_tokens": 8} if "llm" in name else {}
    unnamed, first, second = (
        voice.synthesize("bad cab.", speaker=speaker, **brief).audio for speaker in (None, default, other)
    )
    assert all(audio.isfinite().all() and audio.any() for audio in (first, second))
    assert torch.equal(unnamed, first) and not torch.equal(first, second)


@in_format_3
def test_a_base_has_its_stock_voices_and_unheard_tokens(folder):
    base, voice = (f5_spec_of(read_bundle(f"bundles/{name}")) for name in ("base", "f5_aligned"))
    assert (base.speakers.languages, base.speakers.are_stock) == ({"alto": "", "tenor": "en-GB"}, True)
    assert (voice.speakers.languages, voice.speakers.are_stock) == ({"ann": "", "bob": "en-GB"}, False)
    assert {"b", "z"} & base.tokenizer.vocabulary.unheard == {"z"}


@in_format_3
def test_each_named_prompt_has_its_own_recording_text_and_tokens(folder):
    cuts = read_cuts(folder / "data/tokens/cuts_train.jsonl.gz")
    said = {(speaker_of(cut), cut.supervisions[0].text, cut.supervisions[0].custom["speech_tokens"]) for cut in cuts}
    prompts = f5_spec_of(flow_of(read_bundle("bundles/llm_f5"))).named_prompts
    assert {(name, each.text, " ".join(map(str, each.tokens))) for name, each in prompts.items()} <= said
    assert prompts["ann"].wav != prompts["bob"].wav


@in_format_3
def test_a_tokenizer_would_not_give_its_tokens_with_a_misread_projection(own_folder):
    bundle = read_bundle(path := own_folder / "bundles/llm_f5/semantic_tokenizer")
    write_bundle(path, replace(bundle, weights={**bundle.weights, "projection": bundle.weights["projection"].flip(1)}))
    with pytest.raises(AssertionError):
        assert_as_stored(stored.outputs("kmeans_tokenizer", own_folder), np.load("expected/kmeans_tokenizer.npz"))


@in_format_3
def test_a_base_cleans_recordings(folder, tmp_path):
    folders = ("--manifest-dir", "data/cuts", "--output-dir", tmp_path, "--base", "data/pretrained")
    command("clean", *folders, "--every-clip", True)
    assert count_treatments(manifest_path(tmp_path, "train")) == {ROOM: 4}


@in_format_3
def test_cuts_keep_their_language_and_their_cleaning(folder):
    path = folder / "data/aligned/cuts_train.jsonl.gz"
    assert {speaker_of(cut): language_of(cut) for cut in read_cuts(path)} == {"ann": None, "bob": "en-GB"}
    assert count_treatments(path) == {ROOM: 4}


@in_format_3
def test_a_split_is_made_again_from_its_history_alone(own_folder):
    old = shutil.move("data/cuts", "old")
    Path("all.jsonl.gz").write_bytes(b"".join(manifest_path(Path(old), split).read_bytes() for split in SPLITS))
    command("split", "all.jsonl.gz", "--output-dir", "data/cuts", "--num-valid", 2, "--num-test", 2, "--seed", 1)
    for split in SPLITS:
        now, before = ({cut.id for cut in read_cuts(manifest_path(Path(each), split))} for each in ("data/cuts", old))
        assert now == before


@in_format_3
def test_the_data_folder_names_its_base_and_its_verdict(folder):
    assert recorded_bundle(Path("data")) == Path("data/pretrained")
    verdict = read_verdict(Path("data/verdict.json"))
    assert verdict.grade == verdict.findings[0].grade and "amount" in [each.topic for each in verdict.findings]


@in_format_3
def test_a_run_does_not_go_on_from_another_base(format, own_folder, capsys):
    other = ("--pretrained-model-path", "bundles/f5_aligned")
    with pytest.raises(SystemExit):
        stored.train(RUNS[format]["f5_aligned"], "--exp-dir", "exp", "--max-steps", UPDATES + 1, *other)
    assert "it started from data/pretrained" in capsys.readouterr().err


@in_format_3
def test_an_export_follows_the_runs_records_and_knows_its_student(own_folder):
    later = torch.load(f"exp/checkpoint-{UPDATES}.pt") | {"batch_idx_train": UPDATES + 1}
    later["model"]["transformer.proj_out.bias"] += 1
    torch.save(later, f"exp/checkpoint-{UPDATES + 1}.pt")  # chosen.json names the one before
    Path("lexicon.tsv").write_text("word\tpronunciation\nzoom\tbig bed\n")  # export.json names this file
    student = load_file("exp/export/model.safetensors")

    command("export", "--exp-dir", "exp")
    assert_same_weights(Path("exp/export"), student)
    assert list(stored_lexicon(read_bundle("exp/export")).entries) == ["zoom"]
    command("export", "--exp-dir", "exp", "--student", False)
    assert_same_weights(Path("exp/export"), load_file("bundles/f5_aligned/model.safetensors"))
    assert not list(Path("exp").glob("*set-aside*"))  # .exported lists the student as the run's own


@in_format_3
def test_a_studio_opens_its_project(own_folder):
    project = Project(own_folder / "studio")
    project.check_ours()
    assert project.language == "en-GB"
    assert (clips := project.table.read()) == [
        Clip("take-0001", "take-0001.wav", 0.05, 0.7, "bad cab.", is_machine_made=True, is_kept=True),
        Clip("take-0002", "take-0001.wav", draft="big bed.", note="It is too quiet."),
    ]
    assert Script(project).unread(clips)[:2] == ["I agree.", "A big bag is in the cab."]


@in_format_3
@pytest.mark.parametrize(
    ("script", "recalled"),
    [("./prepare.sh", "--metadata ../recordings/clips.tsv --language en-GB"), ("./run.sh", "--distill-steps 1")],
)
def test_a_copied_recipe_recalls_its_options(script, recalled, own_folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output([script, *stored.NO_STAGE], cwd="studio/f5_tts", env=env, text=True)
    assert f"options.txt: {recalled}\n" in output
