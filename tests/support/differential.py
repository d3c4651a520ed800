"""Run a generated program under plain Python and under Reins, and check that nothing differs."""

import os
import re
import shutil
import subprocess
import sys

import yaml
from random_programs import program_of
from terminal import REINS

from sb3_reins.core.runs.checkpoints import read_checkpoint
from sb3_reins.core.runs.status import load_status


def check_program(seed, folder):
    """Raise `AssertionError` for a difference. Return "exact", "says so" or "unverified" for the resume."""
    program = program_of(seed)
    for name, text in program.files.items():
        (folder / name).write_text(text)

    # Garbage collection takes a third of these short processes' time.
    (folder / "startup").mkdir()
    (folder / "startup" / "sitecustomize.py").write_text(
        "import atexit, gc\ngc.disable()\natexit.register(gc.freeze)\n"
    )
    path = os.pathsep.join([str(folder / "startup"), *filter(None, [os.environ.get("PYTHONPATH")])])

    def finished(*command):
        variables = os.environ | {"PYTHONPATH": path}
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=170)

    plain = finished(sys.executable, *program.python_words)
    weights = re.search(r"weights (\w+)", plain.stdout)
    assert weights, f"the generated program does not train:\n{plain.stderr}"
    options = ["--out", "run", *(word for each in program.reins_settings for word in ("--set", each))]
    if program.settings:
        (folder / "settings.yml").write_text(yaml.dump(program.settings))
        ours = finished(*REINS, "train", "settings.yml", *options)
    else:
        ours = finished(*REINS, "run", *options, *program.python_words)
        assert ours.stdout == plain.stdout, f"{ours.stdout}\nin place of\n{plain.stdout}\n{ours.stderr}"
        our_lines = iter(ours.stderr.splitlines())
        assert all(line in our_lines for line in plain.stderr.splitlines()), f"{ours.stderr}\nlacks\n{plain.stderr}"
    assert ours.returncode == plain.returncode, ours.stdout + ours.stderr
    assert _weights_of(folder / "run") == weights[1], "the weights differ"
    _findings_of(folder / "run")

    if (buffer := folder / "replay_buffer.pkl").exists():
        shutil.copy(buffer, folder / "run" / "checkpoints" / "64")
    resumed = finished(*REINS, "resume", "run", "--checkpoint", "64", "--out", "branch")
    assert resumed.returncode == plain.returncode, resumed.stdout + resumed.stderr
    log = (folder / "branch" / "log.txt").read_text()
    is_same = _weights_of(folder / "branch") == weights[1]
    says_so = "inexact-resume" in _findings_of(folder / "branch")
    if program.can_be_restored:
        assert is_same, f"the resume is not exact:\n{log}"
        assert not says_so, log
        assert ("exactly" in log) == bool(program.settings), log
    elif program.has_hidden_state and not program.settings and not says_so:  # a script gets no spare environment
        assert "may differ" in log, log
        return "unverified"
    assert is_same or says_so, f"the resume differs, and does not say so:\n{log}"
    return "says so" if says_so else "exact"


def _weights_of(run):
    return read_checkpoint(run / "final").weights


def _findings_of(run):
    findings = {each.code: each for each in load_status(run / "status.json").findings if not each.cleared}
    for code in {"internal-error", "cannot-save", "code-changed"} & findings.keys():
        raise AssertionError(f"{findings[code].message}\n{findings[code].detail}")
    assert "without evaluations" not in str(findings), findings
    return findings
