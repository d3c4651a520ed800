"""What a release accepted is still accepted. Its `surface.json` lists the flags, settings and codes."""

import json
import pickle
from dataclasses import fields
from pathlib import Path

import pytest

from sb3_reins.core.batches.slurm_settings import split_off_slurm
from sb3_reins.core.cli.arguments import build_parser
from sb3_reins.core.cli.control import parse_command
from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.findings.finding import Code, Finding
from sb3_reins.core.protocol import commands
from sb3_reins.core.protocol.link import Reply
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.status import Pace, Phase, State, Status
from sb3_reins.core.supervisor.file_channel import CommandFiles

SURFACES = sorted(Path(__file__).parent.glob("*/surface.json"))
POSITIONAL = {"run": "a.py", "check": "Env-v0", "resume": "a", "ctl": "a pause", "eval": "a", "export": "a"}
SWITCHES = {"--no-terminal", "--window", "--json", "--stochastic", "--remove"}

# The words after `reins ctl RUN`, the file that they put in `control/`, and the command that both stand for.
CONTROLS = [
    ("pause", {"command": "Pause"}, commands.Pause()),
    ("resume", {"command": "Resume"}, commands.Resume()),
    ("step", {"command": "SingleStep"}, commands.SingleStep()),
    ("checkpoint", {"command": "SaveCheckpoint"}, commands.SaveCheckpoint()),
    ("evaluate", {"command": "Evaluate"}, commands.Evaluate()),
    ("stop", {"command": "Stop"}, commands.Stop()),
    ("pace real", {"command": "SetPace", "pace": "real"}, commands.SetPace(Pace.REAL)),
    ("set steps=9", {"command": "Change", "settings": {"steps": "9"}}, commands.ChangeSettings({"steps": "9"})),
    (
        "takeover",
        {"command": "TakeOver", "countdown": 3.0, "by_keys": False, "keymap": None, "episodes": 0},
        commands.TakeOver(by_keys=False),
    ),
    ("act [0.5]", {"command": "Act", "action": [0.5]}, commands.Act([0.5])),
    ("handback", {"command": "HandBack"}, commands.HandBack()),
    ("stack", {"command": "Where"}, commands.DumpStacks()),
    ("kill", {"command": "ForceStop", "confirmed": False}, commands.ForceStop()),
    ("kill --yes", {"command": "ForceStop", "confirmed": True}, commands.ForceStop(confirmed=True)),
    (None, {"command": "Stop", "patience": 12}, commands.Stop(12)),
    (None, {"command": "Reconsider"}, commands.ReloadDemonstrations()),
]


@pytest.fixture(params=SURFACES, ids=lambda path: path.parent.name)
def surface(request):
    return json.loads(request.param.read_bytes())


def test_every_command_and_flag_is_accepted(surface, capsys):
    parser = build_parser()
    for command, flags in surface["flags"].items():
        positional = POSITIONAL.get(command, "").split()
        assert parser.parse_args([*command.split(), *positional]).command == (command or None)
        for flag, choices in flags.items():
            if flag == "--version":
                with pytest.raises(SystemExit, match="0"):
                    parser.parse_args([flag])
                continue
            for values in [[]] if flag in SWITCHES else [[each] for each in choices or ["1"]]:
                assert parser.parse_args([*command.split(), flag, *values, *positional]).command == (command or None)


def test_every_setting_is_accepted_and_keeps_its_default(surface):
    for algo, hyperparams in surface["hyperparams"].items():
        required = {"env": "CartPole-v1", "algo": algo}
        defaults = surface["settings"] | {f"hyperparams.{key}": value for key, value in hyperparams.items()}
        assert parse_config(defaults | required) == parse_config(required)
    assert split_off_slurm(surface["slurm_settings"]) == split_off_slurm({})
    assert [find_preset(name).name for name in surface["presets"]] == surface["presets"]


def test_every_finding_code_is_kept(surface):
    assert set(surface["finding_codes"]) <= {each.value for each in Code}


def test_the_status_keeps_its_fields_and_values(surface):
    assert set(surface["status_fields"]) <= {each.name for each in fields(Status)}
    assert surface["finding_fields"] == [each.name for each in fields(Finding)]
    assert set(surface["states"]) <= {each.value for each in State}
    assert set(surface["phases"]) <= {each.value for each in Phase}


@pytest.mark.parametrize(("words", "stored", "command"), CONTROLS, ids=[each[1]["command"] for each in CONTROLS])
def test_command_files_keep_their_format(words, stored, command, tmp_path):
    """A run that is still training after an update exchanges these files with the other version."""
    if words:
        verb, *rest = words.split()
        assert parse_command(verb, rest) == command
    assert command.to_wire() == stored
    command_files = CommandFiles(folder := RunFolder(tmp_path))
    (folder.control / "1.command").write_text(json.dumps(stored))
    assert command_files.collect() == [commands.Request("1", command)]
    command_files.reply(Reply("1", text="done"))
    reply = {"ticket": "1", "refusal": "", "bad_input": False, "text": "done"}
    assert json.loads((folder.control / "1.answer").read_bytes()) == reply


def test_a_queued_slurm_job_still_finds_its_function():
    assert callable(pickle.loads(b"csb3_reins.core.batches.slurm_job\ntrain_in_job\n."))
