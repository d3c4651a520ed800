"""Add and remove Reins' shortcuts in the application menu and on the desktop."""

import os
import platform
import plistlib
import re
import shlex
import shutil
import sys
from pathlib import Path

from platformdirs import user_data_path, user_desktop_path

from ...resources import RESOURCES
from ..errors import CommandFailed
from ..util.external_programs import output_of
from ..version import __version__
from .os_scripts import powershell

_ICONS = RESOURCES / "icons"
_ARGUMENTS = ("-P", "-m", "sb3_reins", "--no-terminal", "open")
_SUMMARY = "Train Stable-Baselines3 agents, and stay in control"
_TIMEOUT_SECONDS = 30
_MAKE_LINK = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:REINS_LINK);"
    "$link.TargetPath = $env:REINS_PYTHON; $link.Arguments = $env:REINS_ARGUMENTS;"
    "$link.IconLocation = $env:REINS_ICON; $link.WorkingDirectory = $env:USERPROFILE; $link.Save()"
)


def add_shortcuts(system: str = sys.platform) -> list[Path]:
    """Create shortcuts that start Reins in the running Python, and return their paths.

    The desktop gets one only if it has a folder of its own.
    """
    in_menu, on_desktop = _shortcut_paths(system)
    paths = [in_menu, on_desktop] if on_desktop.parent.is_dir() and on_desktop.parent != Path.home() else [in_menu]
    try:
        in_menu.parent.mkdir(parents=True, exist_ok=True)
        for path in paths:
            if system == "win32":
                _write_windows_link(path)
            elif system != "darwin":
                _write_desktop_entry(path)
            elif path == in_menu:
                _write_macos_app(path)
            elif not path.exists():
                path.symlink_to(in_menu)
    except OSError as error:
        raise CommandFailed(f"cannot write {error.filename}: {error.strerror}") from None
    return paths


def remove_shortcuts(system: str = sys.platform) -> list[Path]:
    paths = [path for path in _shortcut_paths(system) if path.is_symlink() or _is_ours(path)]
    try:
        for path in paths:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    except OSError as error:
        raise CommandFailed(f"cannot remove {error.filename}: {error.strerror}") from None
    return paths


def change_shortcuts(*, remove: bool) -> str:
    """Add or remove the shortcuts, and return a message that says what was done."""
    paths = " and ".join(map(str, remove_shortcuts() if remove else add_shortcuts()))
    return f"{'Removed' if remove else 'Made'} {paths}" if paths else "There is no shortcut to remove"


def _shortcut_paths(system: str) -> tuple[Path, Path]:
    if system == "win32":
        menu = user_data_path(roaming=True) / "Microsoft/Windows/Start Menu/Programs/Reins.lnk"
    else:
        menu = (
            Path.home() / "Applications/Reins.app"
            if system == "darwin"
            else user_data_path() / "applications/reins.desktop"
        )
    return menu, user_desktop_path() / menu.name


def _is_ours(path: Path) -> bool:
    return (path / "Contents/MacOS/reins").is_file() if path.is_dir() else path.is_file()


def _command() -> list[str]:
    """Return the command line that a shortcut runs on Linux and macOS.

    It sets `REINS_HOME` itself, because a desktop does not read the shell profile that may define it.
    """
    home = os.environ.get("REINS_HOME")
    variables = ["/usr/bin/env", f"REINS_HOME={Path(home).expanduser().resolve()}"] if home else []
    return [*variables, sys.executable, *_ARGUMENTS]


def _write_desktop_entry(path: Path) -> None:
    quoted = ('"' + re.sub(r'(["`$\\])', r"\\\1", word).replace("%", "%%") + '"' for word in _command())
    fields = {
        "Type": "Application",
        "Name": "Reins",
        "Comment": _SUMMARY,
        "Exec": " ".join([*quoted, "%F"]),
        "Path": str(Path.home()),
        "Icon": str(_ICONS / "reins.svg"),
        "Terminal": "false",
        "Categories": "Science;ArtificialIntelligence;",
        "StartupWMClass": "Reins",
    }
    lines = (f"{key}={value}".replace("\\", "\\\\").replace("\n", "\\n") for key, value in fields.items())
    path.write_bytes("\n".join(["[Desktop Entry]", *lines, ""]).encode(errors="surrogateescape"))
    path.chmod(0o755)
    output_of(["gio", "set", str(path), "metadata::trusted", "true"], _TIMEOUT_SECONDS)  # else GNOME asks first


def _write_macos_app(path: Path) -> None:
    program = path / "Contents/MacOS/reins"
    icon = path / "Contents/Resources/reins.icns"
    for file in (program, icon):
        file.parent.mkdir(parents=True, exist_ok=True)
    program.write_bytes(os.fsencode(f"#!/bin/sh\ncd\nexec {shlex.join(_command())}\n"))
    program.chmod(0o755)
    shutil.copyfile(_ICONS / icon.name, icon)
    description = {
        "CFBundleName": "Reins",
        "CFBundleIdentifier": "sb3-reins.Reins",
        "CFBundleExecutable": program.name,
        "CFBundleIconFile": icon.name,
        "CFBundlePackageType": "APPL",
        "CFBundleShortVersionString": __version__,
        "LSArchitecturePriority": [platform.machine()],  # or a script would start under Rosetta
        "NSHighResolutionCapable": True,
    }
    (path / "Contents/Info.plist").write_bytes(plistlib.dumps(description))


def _write_windows_link(path: Path) -> None:
    without_console = Path(sys.executable).with_name("pythonw.exe")
    variables = {
        "REINS_LINK": str(path),
        "REINS_PYTHON": str(without_console) if without_console.exists() else sys.executable,
        "REINS_ARGUMENTS": " ".join(_ARGUMENTS),
        "REINS_ICON": str(_ICONS / "reins.ico"),
    }
    if not powershell(_MAKE_LINK, variables, _TIMEOUT_SECONDS):
        raise CommandFailed(f"PowerShell could not make {path}")
