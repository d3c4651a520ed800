"""Define and parse the `slurm.*` settings of a batch."""

import re
from typing import Any

from ..config.parsers import Setting, count, mapping, or_auto, or_none, to_text
from ..config.run_config import SLURM, Settings, parse_setting
from ..errors import BadSetting, did_you_mean

_SHORTEST_MINUTES = 3
"""Slurm may send its warning a minute early, and the warning comes a third of the time before the end."""
_MINUTES_IN = {"m": 1, "min": 1, "h": 60, "d": 1440}
_MEGABYTES_IN = {"": 1, "m": 1, "g": 1024, "t": 1024**2}


def _word(value: Any) -> str:
    if not re.fullmatch(r"[^\s]+", text := to_text(value).strip()):
        raise ValueError(f"expected one word, not {text!r}")
    return text


def _minutes(value: Any) -> int:
    text = to_text(value).strip().lower()
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        days, hours, minutes, seconds = (int(each or 0) for each in clock.groups())
        total = days * 1440 + hours * 60 + minutes + bool(seconds)
    elif amount := re.fullmatch(r"(\d+\.?\d*) ?(m|min|h|d|)", text):
        total = round(float(amount[1]) * _MINUTES_IN.get(amount[2], 1))
    else:
        raise ValueError(f"expected a time such as 90m, 12h, 2d or 1-12:00:00, not {text!r}")
    if total < _SHORTEST_MINUTES:
        raise ValueError(f"must be at least {_SHORTEST_MINUTES} minutes, to leave time for saving")
    return total


def _megabytes(value: Any) -> int:
    if not (amount := re.fullmatch(r"(\d+\.?\d*) ?([mgt]?)b?", to_text(value).strip().lower())):
        raise ValueError(f"expected a size such as 8G or 500M, not {to_text(value)!r}")
    return round(float(amount[1]) * _MEGABYTES_IN[amount[2]])


def _options(value: Any) -> dict[str, Any]:
    options: dict[str, Any] = mapping()(value)
    for key, each in options.items():
        if not re.fullmatch(r"[\w-]+", key) or "\n" in str(each):
            raise ValueError(f"{key!r} is no option of sbatch, or its value is not one line")
    return options


SLURM_SETTINGS = {
    setting.key: setting
    for setting in (
        Setting("slurm.partition", None, or_none(_word), "Left out, it is the cluster's default."),
        Setting("slurm.time", "4h", _minutes, "For each stint. A run that needs longer saves, and is queued again."),
        Setting("slurm.cpus", "auto", or_auto(count(1, 4096)), "For each run. auto takes what its threads need."),
        Setting(
            "slurm.memory", "auto", or_auto(_megabytes), "For each run, such as 8G. auto is the cluster's default."
        ),
        Setting("slurm.gpus", 0, count(0, 64), "For each run."),
        Setting("slurm.account", None, or_none(_word), "The account to charge."),
        Setting("slurm.options", None, or_none(_options), "Any others of sbatch's, as in dict(qos='long')."),
    )
}


def split_off_slurm(settings: Settings) -> tuple[Settings, Settings]:
    """Split settings into those of the runs and those for Slurm.

    Slurm's are parsed, and filled in with their defaults.
    """
    given = {key: value for key, value in settings.items() if key.startswith(SLURM)}
    for key in given.keys() - SLURM_SETTINGS.keys():
        raise BadSetting(key, f"no such setting.{did_you_mean(key, SLURM_SETTINGS)}")
    checked = {key: parse_setting(key, each, given.get(key, each.default)) for key, each in SLURM_SETTINGS.items()}
    return without_slurm(settings), checked


def without_slurm(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if not key.startswith(SLURM)}
