"""Checks that requirements.txt has wheels for each supported system and Python, as `start` would install it.

Usage: .venv/bin/python tests/installs/resolve.py

It asks the package index through uv, since pip cannot resolve for another system. It fails if a system loses
a feature that the table in docs/setup.md does not own up to, or has one that the table says it lacks.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sb3_reins.core.installer.checkout import REQUIREMENTS
from sb3_reins.core.installer.find_python import VERSION_WITHOUT_BOX2D, VERSIONS
from sb3_reins.core.installer.requirements import read_groups

BOX2D = "LunarLander and the other Box2D environments"
# Each system's name, uv's name for it, its version of macOS, and the features that it lacks.
SYSTEMS = [
    ("Linux, glibc 2.34", "x86_64-manylinux_2_34", "", []),
    ("Linux, glibc 2.28", "x86_64-manylinux_2_28", "", []),
    ("Linux on ARM, glibc 2.39", "aarch64-manylinux_2_39", "", [BOX2D]),
    ("Linux on ARM, glibc 2.31", "aarch64-manylinux_2_31", "", [BOX2D]),
    ("Linux on ARM, glibc 2.28", "aarch64-manylinux_2_28", "", ["its window", BOX2D]),
    ("Windows", "x86_64-pc-windows-msvc", "", []),
    ("macOS 14", "aarch64-apple-darwin", "14.0", []),
    ("macOS 13", "aarch64-apple-darwin", "13.0", []),
]


def resolves(lines, platform, macos, python):
    command = [Path(sys.executable).with_name("uv"), "pip", "compile", "-", "--quiet", "--only-binary=:all:"]
    command += ["--system-certs", "--python-platform", platform, "--python-version", python]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos or "14.0", "UV_PYTHON_DOWNLOADS": "never"}
    result = subprocess.run(command, input=lines, env=variables, capture_output=True, text=True, check=False)
    if result.returncode and "No solution found" not in result.stderr:
        sys.exit(result.stderr)
    return not result.returncode


def check(system, python):
    """Return whether a system lacks just the features that it is expected to, and a line that says what it gets."""
    name, platform, macos, expected = system
    text = REQUIREMENTS.read_text(encoding="utf-8")
    missing = []
    older = []
    chosen = ""
    for group in [] if resolves(text, platform, macos, python) else read_groups(text):
        choice = next((each for each in group.choices if resolves(chosen + each, platform, macos, python)), "")
        missing += [] if choice else [group.feature or "training"]
        older += [pin for pin in re.findall(r"^\S+==[\w.]+", choice, re.MULTILINE) if pin not in text]
        chosen += choice
    if python == VERSION_WITHOUT_BOX2D:  # requirements.txt does not ask for it there
        expected = [each for each in expected if each != BOX2D]
        expected += ["export to ONNX"] * (macos == "13.0")
    remarks = [*older, *(f"without {each}" for each in missing)]
    is_right = missing == expected
    return is_right, f"{'ok   ' if is_right else 'WRONG'}  {name:<26} {python}  {', '.join(remarks)}"


if __name__ == "__main__":
    cases = [(system, python) for system in SYSTEMS for python in sorted((*VERSIONS, VERSION_WITHOUT_BOX2D))]
    failures = 0
    with ThreadPoolExecutor(4) as pool:
        for is_right, line in pool.map(lambda case: check(*case), cases):
            print(line, flush=True)
            failures += not is_right
    sys.exit(bool(failures))
