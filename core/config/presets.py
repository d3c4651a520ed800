"""Ready-made runs that are known to learn."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...resources import RESOURCES
from ..errors import BadInput, did_you_mean
from .run_config import HYPERPARAM, Settings, flatten
from .yaml_io import read_document


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    summary: str
    seconds: int
    """The whole run in the window, on two CPU cores."""
    goal: float
    """The evaluation mean that counts as having learned the task."""
    settings: Settings
    guide: dict[str, str]
    """What a visitor is told at each stage, where the preset is for teaching."""

    @property
    def frame(self) -> Path:
        return RESOURCES / "pictures" / f"{self.settings['env'].partition('-')[0].lower()}.png"


@cache
def presets() -> tuple[Preset, ...]:
    return tuple(
        Preset(
            name,
            entry["title"],
            entry["summary"],
            entry["seconds"],
            entry["goal"],
            flatten(entry["config"]),
            entry.get("guide", {}),
        )
        for name, entry in read_document(RESOURCES / "presets.yml").items()
    )


def find_preset(name: str) -> Preset:
    """`lunarlander`, `LunarLander` and `lunar-lander` are the same preset."""
    by_name = {preset.name: preset for preset in presets()}
    plain = "".join(filter(str.isalnum, name.lower()))
    if plain not in by_name:
        raise BadInput(f"no preset is called {name!r}.{did_you_mean(name, by_name)} Presets: {', '.join(by_name)}.")
    return by_name[plain]


def on_top_of(preset: Settings, own: Settings) -> Settings:
    """A preset's hyperparameters are tuned for its own algorithm, so another one gets none of them."""
    if preset and str(own.get("algo", preset["algo"])).strip().lower() != preset["algo"]:
        preset = {key: value for key, value in preset.items() if not key.startswith(HYPERPARAM)}
    return preset | own
