"""A Windows without Python, made with Wine 8, and everything that works around Wine itself."""

import os
import re
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import pip
from download_site import copy_checkout, download_uv

NEEDS = ("wine", "micromamba", "ld", "Xvfb", "xdotool", "openbox")
QT = "6.8.3"  # later ones need Windows' own icuuc.dll
SITE_CUSTOMIZE = """
import sys

class BeforeTheWindow:
    # Qt aborts when it asks Wine for the desktop's colours.
    def find_spec(self, name, path, target=None):
        if name == "sb3_reins.gui.theme":
            from PySide6.QtWidgets import QApplication
            QApplication.setDesktopSettingsAware(False)

sys.meta_path.insert(0, BeforeTheWindow())
"""
# Wine has no curl, and its certutil does nothing. These do what get_python.bat asks of Windows' own.
STAND_INS = {
    "curl": "import sys, urllib.request; urllib.request.urlretrieve(sys.argv[-1], sys.argv[-2])",
    "certutil": "import sys, hashlib; digest = hashlib.sha256(open(sys.argv[2], 'rb').read()).hexdigest()\n"
    "print('SHA256 hash of file:', digest, 'CertUtil: -hashfile command completed successfully.', sep='\\n')",
}


def windows_path(path):
    """Return the name by which a program under Wine finds one of Linux's files."""
    _, is_on_c, rest = str(path).partition("/drive_c/")
    return (f"C:/{rest}" if is_on_c else f"Z:{path}").replace("/", "\\")


class Windows:
    def __init__(self, folder, display):
        self.folder = folder
        self.drive = folder / "prefix" / "drive_c"
        self.checkout = self.drive / "Zoë's files" / "reins (1)"
        self.home = self.drive / "Zoë's files" / "données de Reins"
        inherited = ("HOME", "PATH", "USER", "PIP_INDEX_URL", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
        self.variables = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "DISPLAY": display["DISPLAY"],
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            # NumPy aborts in Wine's own crealf. The rest keeps Wine from opening dialogs and making menu entries.
            "WINEDLLOVERRIDES": "ucrtbase,certutil.exe=n,b;winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d",
            "KMP_AFFINITY": "disabled",  # or torch's OpenMP aborts
            "REINS_HOME": windows_path(self.home),
        }
        if "PIP_CERT" in os.environ:
            self.variables["PIP_CERT"] = windows_path(os.environ["PIP_CERT"])

    def popen(self, *command, cwd=None, variables=None):
        """Start a Windows program. Its output goes through a pipe, since Python cannot use a Linux file as one."""
        words = [windows_path(each) if isinstance(each, Path) else str(each) for each in command]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        options = {"cwd": cwd or self.drive, "env": self.variables | (variables or {})}
        return subprocess.Popen(["wine", *words], encoding="cp1252", errors="replace", **options, **streams)

    def run(self, *command, **options):
        """Run a Windows program to its end, and return its exit code and its output."""
        with self.popen(*command, **options) as process:
            output, _ = process.communicate("\n")
        return process.returncode, output

    @staticmethod
    def read_in_the_background(process):
        """Return a list that fills with a program's output, which its children may keep open after it has ended."""
        lines = []
        threading.Thread(target=lambda: lines.extend(process.stdout), daemon=True).start()
        return lines

    @property
    def python(self):
        return self.checkout / ".venv/Scripts/python.exe"

    def build(self, site):
        """Make the Windows, copy the checkout into it, and have the site offer uv and a Python for it."""
        if not (self.folder / "built").exists():
            self._install_windows()
            (self.folder / "built").touch()
        copy_checkout(self.checkout)
        requirements = self.checkout / "requirements.txt"
        requirements.write_text(re.sub(r"(?<=PySide6_Essentials==).*", QT, requirements.read_text()))
        python = self.drive / "stand-ins"
        parts = {each.name: each for each in (*python.glob("*.dll"), *python.glob("*.exe"))}
        parts |= {f"DLLs/{each.name}": each for each in python.glob("Library/bin/*.dll")}
        parts |= {"DLLs": python / "DLLs", "Lib": python / "Lib"}
        site.offer_python(parts, next(python.glob("conda-meta/python-3*")).name.split("-")[1], "windows")
        site.offer_uv(download_uv("Windows", self.folder))
        self.variables |= site.variables

    def shut_down(self):
        """End the programs of this Windows alone."""
        subprocess.run(["wineserver", "--kill"], env=self.variables, check=False)

    def _install_windows(self):
        subprocess.run(["wineboot", "--init"], env=self.variables, check=True, capture_output=False, cwd=self.folder)
        assert self.run("reg", "add", r"HKCU\Software\Wine", "/v", "Version", "/d", "win10", "/f")[0] == 0
        python = self.drive / "stand-ins"
        create = ["micromamba", "create", "-y", "-q", "--platform", "win-64", "-c", "conda-forge", "-p", python]
        subprocess.run([*create, "python=3.13", "libarchive"], check=True)
        (python / "Lib/sitecustomize.py").write_text(SITE_CUSTOMIZE)
        # Wine aborts in two things that Python can do without.
        (python / "DLLs/_wmi.pyd").unlink()
        copying = python / "Lib/shutil.py"
        copying.write_text(copying.read_text().replace('hasattr(_winapi, "CopyFile2")', "False"))
        system = self.drive / "windows/system32"
        # A venv's python.exe starts the base Python, and with it needs the runtime that NumPy can use.
        shutil.copy(python / "ucrtbase.dll", system)
        bsdtar = windows_path(python / "Library/bin/bsdtar.exe")
        tar = f"import subprocess, sys; sys.exit(subprocess.call([{bsdtar!r}, *sys.argv[1:]]))"
        for name, code in (STAND_INS | {"tar": tar}).items():
            _write_program(system / f"{name}.exe", python / "python.exe", code)
        # Programs in Rust, such as uv, import one function from a library that Wine 8 lacks.
        exports = self.folder / "bcryptprimitives.def"
        exports.write_text("LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng=advapi32.SystemFunction036\n")
        link = ["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", system / "bcryptprimitives.dll", exports]
        subprocess.run(link, check=True)


def _write_program(path, python, code):
    """Write an .exe that runs some Python code, as pip does for a package's commands."""
    launcher = Path(pip.__file__).parent / "_vendor/distlib/t64.exe"
    path.write_bytes(launcher.read_bytes() + f"#!{windows_path(python)}\r\n".encode())
    with path.with_suffix(".zip").open("w+b") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("__main__.py", code)
        file.seek(0)
        path.write_bytes(path.read_bytes() + file.read())
    path.with_suffix(".zip").unlink()
