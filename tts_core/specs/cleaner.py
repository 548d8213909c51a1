"""A cleaner's architecture and mel, to and from bundles."""

from dataclasses import asdict, dataclass

from tts_core.audio.config import MelConfig
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import reading
from tts_core.models.cleaner import CleanerArchitecture


@dataclass(frozen=True)
class CleanerSpec:
    arch: CleanerArchitecture
    mel: MelConfig

    def blueprint(self) -> Blueprint:
        return Blueprint({"kind": "cleaner", "architecture": asdict(self.arch), "mel": asdict(self.mel)}, {})

    @classmethod
    def of(cls, bundle: Bundle) -> "CleanerSpec":
        config = bundle.blueprint.config
        with reading(bundle, "cleaner"):
            return cls(CleanerArchitecture(**config["architecture"]), MelConfig(**config["mel"]))
