"""Load the presets, which are ready-made settings that are known to learn their task."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...resources import RESOURCES
from ..errors import BadInput, did_you_mean
from .run_config import HYPERPARAM, Settings, flatten
from .yaml_io import read_document


@dataclass(frozen=True)
class Preset:
    """A preset is a named set of settings, with the score that it is known to reach."""

    name: str
    title: str
    summary: str
    goal: float
    """The evaluation mean that counts as having learned the task."""
    settings: Settings
    guide: dict[str, str]
    """The tutorial's text for each of its steps. Empty unless the preset is a guided one."""

    @property
    def image_path(self) -> Path:
        """Return the path of the image that shows the preset's environment."""
        return RESOURCES / "pictures" / f"{self.settings['env'].partition('-')[0].lower()}.png"


@cache
def presets() -> tuple[Preset, ...]:
    return tuple(
        Preset(
            name,
            entry["title"],
            entry["summary"],
            entry["goal"],
            flatten(entry["config"]),
            entry.get("guide", {}),
        )
        for name, entry in read_document(RESOURCES / "presets.yml", is_ours=True).items()
    )


def find_preset(name: str) -> Preset:
    """Find a preset by name, ignoring case and punctuation: `lunarlander`, `LunarLander` or `lunar-lander`."""
    by_name = {preset.name: preset for preset in presets()}
    plain = "".join(filter(str.isalnum, name.lower()))
    if plain not in by_name:
        raise BadInput(f"no preset is called {name!r}.{did_you_mean(name, by_name)} Presets: {', '.join(by_name)}.")
    return by_name[plain]


def merge_with_preset(preset: Settings, own: Settings) -> Settings:
    """Apply the user's settings, `own`, over a preset's.

    A preset's hyperparameters are tuned for its own algorithm, so they are dropped if the user chooses another.
    """
    if preset and str(own.get("algo", preset["algo"])).strip().lower() != preset["algo"]:
        preset = {key: value for key, value in preset.items() if not key.startswith(HYPERPARAM)}
    return preset | own
