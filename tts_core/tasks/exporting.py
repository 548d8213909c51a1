"""What goes into a run's bundle. The choices are kept with the run, so all routes agree."""

import json
import logging
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError
from tts_core.base.files import read_text, restore_folder, to_json, write_text
from tts_core.checkpoint.bundle import Blueprint, Bundle, is_bundle, read_bundle, weights_digest
from tts_core.checkpoint.config import CheckpointChoice, WeightsChoice
from tts_core.checkpoint.export import bundle_at, bundle_of_checkpoint, bundle_of_run, has_settled_ema
from tts_core.checkpoint.spec import stored_lexicon, with_lexicon
from tts_core.checkpoint.store import CHOSEN, Checkpoint, blueprint_of, load_checkpoint, newest_checkpoint
from tts_core.data.manifests import SOURCES, Manifest, manifest_path
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.pretrained.vocoders import checked_for, read_vocoder
from tts_core.semantic.bundles import read_tokenizer
from tts_core.semantic.token_spec import S3_TOKENS
from tts_core.specs.f5 import TOKEN_F5, TokenF5Spec
from tts_core.specs.vocoder import MEL_FIT, VOCODER_FOLDER, StoredVocoder, default_vocoder, with_own_vocoder
from tts_core.tasks.f5.towards_base import towards_base
from tts_core.text.markup.lexicon import Lexicon
from tts_core.train.origin import ORIGIN

_RECORD = "export.json"
_AVG = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    """The flags of tts-core export that stand until they are given again. None is the default, and "" is nothing."""

    weights: WeightsChoice | None = None
    avg: int | None = None
    corpus_vocoder: str | None = None
    lexicon: str | None = None
    store_prompt: bool | None = None

    def over(self, earlier: "Choices") -> "Choices":
        return replace(earlier, **{name: value for name, value in asdict(self).items() if value is not None})


@dataclass(frozen=True, kw_only=True)
class Selection(CheckpointChoice):
    """The flags that choose the weights. Those that name a checkpoint stand only until the run is trained further."""

    weights: WeightsChoice | None = None
    checkpoint: str | None = None
    """The name of a file in the run's folder."""

    @property
    def names_a_checkpoint(self) -> bool:
        return bool(self.end or self.checkpoint)


@dataclass(frozen=True)
class Run:
    exp_dir: Path

    @property
    def export_dir(self) -> Path:
        return self.exp_dir / "export"

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """The newest checkpoint, for its flags. It is empty if there is none."""
        return newest[1] if (newest := newest_checkpoint(self.exp_dir)) else {}

    def choices(self) -> Choices:
        record = self.exp_dir / _RECORD
        try:
            stored = Choices(**json.loads(read_text(record))) if record.exists() else Choices()
            vocoder, lexicon = (
                str((self.exp_dir / name).resolve()) if name and name.startswith("./") else name
                for name in (stored.corpus_vocoder, stored.lexicon)
            )
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"{record} is damaged: delete it, and give its flags again") from error
        return replace(stored, corpus_vocoder=vocoder, lexicon=lexicon)

    def selection(self, given: Selection) -> Selection:
        """Returns `given`, with what the run has recorded in place of what it leaves open."""
        if given.names_a_checkpoint:
            return given
        if not (given.weights or given.avg) and (record := self.exp_dir / CHOSEN).exists():
            try:
                chosen = Selection(**json.loads(read_text(record)))
            except (ValueError, TypeError) as error:
                raise UserError(f"{record} is damaged: delete it, and give its flags again") from error
            log.info("Taking the checkpoint that was chosen before. Delete %s for the newest", record)
            return chosen
        earlier = self.choices()
        return Selection(
            weights=given.weights or ("average" if given.avg else earlier.weights), avg=given.avg or earlier.avg
        )

    def bundle(self, selection: Selection) -> Bundle:
        """Returns the selected weights, without the parts that `completed` adds."""
        if selection.checkpoint:
            path = self.exp_dir / selection.checkpoint
            return bundle_of_checkpoint(path, load_checkpoint(path), ema=selection.weights == "ema")
        if selection.end:
            bundle = bundle_at(self.exp_dir, *selection.end, selection.avg, selection.weights)
        else:
            is_student = self.checkpoint.get("blueprint", {}).get("config", {}).get("teacher")  # as distill exports it
            takes_ema = has_settled_ema(self.checkpoint) and not selection.avg
            weights = selection.weights or ("last" if is_student else "ema" if takes_ema else "average")
            bundle = bundle_of_run(self.exp_dir, weights, selection.avg or _AVG)
        # Only the newest checkpoint has the settings that a finished run was given later.
        bundle = replace(bundle, blueprint=blueprint_of(self.checkpoint, self.exp_dir))
        base, updates = self._path("pretrained_model_path"), self.checkpoint.get("batch_idx_train", 0)
        return towards_base(bundle, updates, self._train_cuts, base, self.checkpoint.get(ORIGIN))

    def record(self, choices: Choices, selection: Selection) -> None:
        if selection.names_a_checkpoint:
            write_text(self.exp_dir / CHOSEN, to_json(asdict(selection)))
        else:
            (self.exp_dir / CHOSEN).unlink(missing_ok=True)
            choices = replace(choices, weights=selection.weights, avg=selection.avg)
        stored = replace(
            choices, corpus_vocoder=self._portable(choices.corpus_vocoder), lexicon=self._portable(choices.lexicon)
        )
        if stored != Choices():
            write_text(self.exp_dir / _RECORD, to_json(asdict(stored)))

    def _portable(self, name: str | None) -> str | None:
        """Makes a path in the project relative to the run, so that the two can move together."""
        if not (name and Path(name).exists()):
            return name
        path, exp_dir = Path(name).resolve(), self.exp_dir.resolve()
        for steps, folder in enumerate((exp_dir, *exp_dir.parents[:2])):  # the run, the recipe and the project
            if path.is_relative_to(folder):
                return f"./{'../' * steps}{path.relative_to(folder)}"
        return str(path)

    def completed(self, bundle: Bundle, choices: Choices) -> Bundle:
        """Returns the bundle with all that it needs inside. A part whose source is gone comes from the last export."""
        bundle = self._with_semantic_tokenizer(bundle)
        if vocoder := self._vocoder(bundle, choices.corpus_vocoder):
            log.info("Storing the vocoder %s", vocoder.source)
            bundle = with_own_vocoder(bundle, checked_for(MelConfig(**bundle.blueprint.config["mel"]), vocoder))
        blueprint = bundle.blueprint.without_prompt() if choices.store_prompt is False else bundle.blueprint
        return replace(bundle, blueprint=with_lexicon(blueprint, self._lexicon(bundle, choices.lexicon)))

    def student_of(self, teacher: Bundle) -> Bundle | None:
        """Returns the last export's student with the teacher's parts, if it was distilled from these weights."""
        if not (old := self._last_export) or not old.blueprint.config.get("teacher"):
            return None
        if old.blueprint.config["teacher"].get("weights_digest") != weights_digest(teacher.weights):
            if not teacher.blueprint.config.get("teacher"):
                log.info("The student in %s imitates other weights: ./run.sh --stage 3 distils these", old.source)
            return None
        own = {key: old.blueprint.config[key] for key in ("sampling", "teacher")}
        blueprint = Blueprint(teacher.blueprint.config | own, teacher.blueprint.files)
        return Bundle(blueprint, old.weights, f"the student of {teacher.source}")

    @cached_property
    def _last_export(self) -> Bundle | None:
        restore_folder(self.export_dir)
        try:
            return read_bundle(self.export_dir) if is_bundle(self.export_dir) else None
        except UserError:  # exporting again is the cure for a damaged bundle
            return None

    def _path(self, flag: str) -> Path | None:
        """Returns a path flag of the run. A relative one starts in the folder that it was trained from."""
        whole, own = str(self.exp_dir.absolute()), self.checkpoint.get("exp_dir", ".")
        start = Path(whole.removesuffix(own) if whole.endswith(f"/{own}") else ".")
        return (start / name).resolve() if (name := self.checkpoint.get(flag)) else None

    def _with_semantic_tokenizer(self, bundle: Bundle) -> Bundle:
        """Checkpoints only name the tokenizer. An official S3Tokenizer stays a name, since it is found anywhere."""
        if bundle.blueprint.config.get("kind") != TOKEN_F5:
            return bundle
        spec = TokenF5Spec.of(bundle)
        if not isinstance(name := spec.tokenizer, str) or name in S3_TOKENS:
            return bundle
        moved = [folder / Path(name).name for folder in (self.data_dir, self.export_dir) if folder]
        try:
            spec = spec.with_tokenizer(read_tokenizer(str(next(filter(is_bundle, [Path(name), *moved]), name))))
        except UserError as error:
            raise UserError(f"the bundle needs its semantic tokenizer ({error}): put that back in {name}") from error
        return replace(bundle, blueprint=spec.blueprint())

    @property
    def data_dir(self) -> Path | None:
        return manifests.parent if (manifests := self._path("manifest_dir")) else None

    @property
    def _train_cuts(self) -> Path | None:
        manifests = self._path("manifest_dir")
        return manifest_path(manifests, "train", self.checkpoint.get("prefix", "")) if manifests else None

    def validation_cuts(self) -> Path:
        """Returns the whole recordings if they are there, since a model may have been trained on their phrases."""
        for folder in (self.data_dir / "cuts", self._path("manifest_dir")) if self.data_dir else ():
            if folder and (path := manifest_path(folder, "valid", self.checkpoint.get("prefix", ""))).is_file():
                return path
        raise UserError(f"the validation cuts of {self.exp_dir} are not where it was trained: give --input")

    def _vocoder(self, bundle: Bundle, chosen: str | None) -> StoredVocoder | None:
        config = bundle.blueprint.config
        if (named := config.get("vocoder")) is None:
            if chosen:
                raise UserError(f"{bundle.source} does not speak through a vocoder: leave out --corpus-vocoder")
            return None
        if named not in (MEL_FIT, VOCODER_FOLDER):
            if chosen:
                log.info("The run names the vocoder %s, so %s is left out", named, chosen)
            return self._read_vocoder(named) if Path(named).is_absolute() else None
        if chosen is not None:
            return self._read_vocoder(chosen) if chosen else None
        if named == VOCODER_FOLDER:
            return None
        return (self._prepared_vocoder(bundle) if config["kind"] == "f5" else None) or self._inherited_vocoder()

    def _read_vocoder(self, name: str) -> StoredVocoder:
        if Path(name).is_absolute() and not Path(name).exists() and (kept := self._kept_vocoder()):
            return kept
        return read_vocoder(name)

    def _kept_vocoder(self) -> StoredVocoder | None:
        old = self._last_export
        vocoder = default_vocoder(old) if old and "vocoder" in old.blueprint.config else None
        return vocoder if isinstance(vocoder, StoredVocoder) else None

    def _prepared_vocoder(self, bundle: Bundle) -> StoredVocoder | None:
        """Returns the vocoder of the run's corpus: that of the data folder, while it still holds that corpus."""
        train = self._train_cuts
        if not (train and train.is_file()):
            found = self._kept_vocoder()
        elif not is_bundle(folder := train.parents[1] / VOCODER_FOLDER):
            return None
        elif self.checkpoint["data_signature"].get(SOURCES) in (None, Manifest(train).sources_digest()):
            found = read_vocoder(folder)
        else:
            log.warning(
                "the corpus has changed since %s was trained, so neither the changes nor %s are in this bundle: "
                "train on, or use another --exp-dir",
                self.exp_dir,
                folder,
            )
            found = self._kept_vocoder()
        return found if found and asdict(found.spec.mel) == bundle.blueprint.config["mel"] else None

    def _inherited_vocoder(self) -> StoredVocoder | None:
        """Returns the vocoder inside the model that the run started from, unless it is a small one of that voice."""
        start = self._path("pretrained_model_path")
        if self.checkpoint.get("vocoder") or not (start and is_bundle(start / VOCODER_FOLDER)):
            return None
        vocoder = read_vocoder(start / VOCODER_FOLDER)
        return None if isinstance(vocoder.spec.arch, GuidedFitArchitecture) else vocoder

    def _lexicon(self, bundle: Bundle, chosen: str | None) -> Lexicon:
        """Returns the lexicon to put in place of the bundle's own. An empty one leaves that."""
        if chosen == "" or (chosen is None and stored_lexicon(bundle).entries):
            return Lexicon()
        kept = stored_lexicon(self._last_export) if self._last_export else Lexicon()
        if chosen is None:
            return kept
        if kept.entries and not Path(chosen).exists():
            log.info('%s is gone, so the bundle keeps the lexicon that it had. --lexicon "" removes it', chosen)
            return kept
        return Lexicon.read(Path(chosen))
