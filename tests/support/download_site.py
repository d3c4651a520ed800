"""A web server on loopback that stands in for the sites from which a set-up downloads uv, Python and torch."""

import hashlib
import json
import platform
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
UNUSED_IN_PYTHON = {"site-packages", "test", "__pycache__", "idlelib", "tkinter"}


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(self.path)
        if "://" in self.path:  # it is asked as a proxy
            self.path = "/" + self.path.split("/", 3)[3]
        if self.path.startswith("/error/"):
            self.send_error(int(self.path.split("/")[2]))
        else:
            super().do_GET()


class Site:
    def __init__(self, folder, server):
        self.folder = folder
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.requests = server.requests = []
        self.variables = {
            "UV_DEFAULT_INDEX": f"{self.url}/simple",
            "UV_PYTHON_DOWNLOADS_JSON_URL": f"{self.url}/pythons.json",
        }

    def offer_uv(self, wheel, prefix="../../packages/"):
        """Offer a wheel as a mirror of the package index does, with a link that starts with `prefix`."""
        for folder in ("packages", "simple/uv"):
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(wheel, self.folder / "packages")
        links = (
            f'    <a href="{prefix}{name}#sha256=0" rel="x">{name}</a><br/>\n' for name in ("uv-0.whl", wheel.name)
        )
        (self.folder / "simple/uv/index.html").write_text("".join(["<html>\n", *links, "</html>\n"]))

    def offer_python(self, parts, version, system="linux"):
        """Offer a Python as uv expects it. `parts` maps each path inside it to the file or folder to put there."""

        def if_used(entry):
            return None if Path(entry.name).name in UNUSED_IN_PYTHON or "config-3" in entry.name else entry

        archive = self.folder / "python.tar.gz"
        with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as packed:
            for inside, source in parts.items():
                packed.add(source, f"python/{inside}", filter=if_used)
        libc = "gnu" if system == "linux" else "none"
        entry = dict(zip(("major", "minor", "patch"), map(int, version.split(".")), strict=True)) | {
            "name": "cpython",
            "arch": {"family": platform.machine(), "variant": None},
            "os": system,
            "libc": libc,
            "url": f"{self.url}/{archive.name}",
            "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
        }
        key = f"cpython-{version}-{system}-{platform.machine()}-{libc}"
        (self.folder / "pythons.json").write_text(json.dumps({key: entry}))

    def offer_this_python(self):
        name = "python{}.{}".format(*sys.version_info)
        program = Path(sys.executable).resolve()
        parts = {f"bin/{name}": program, "bin/python3": program, f"lib/{name}": sysconfig.get_path("stdlib")}
        parts |= {f"lib/{each.name}": each for each in Path(sys.base_prefix, "lib").glob(f"lib{name}.so.*")}
        self.offer_python(parts, platform.python_version())


@contextmanager
def download_site(folder):
    folder.mkdir(exist_ok=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield Site(folder, server)
        finally:
            server.shutdown()
            thread.join()


def download_uv(system, folder):
    """Download the real wheel of uv that Reins pins for a system, from the package index."""
    lines = (CHECKOUT / "core/installer/uv_wheels.txt").read_text().splitlines()
    name = next(line.split()[2] for line in lines if line.startswith(f"{system} "))
    _, version, _, _, tags = name.removesuffix(".whl").split("-")
    options = ["--quiet", "--only-binary=:all:", "--platform", tags.split(".")[0], "--dest", folder]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, f"uv=={version}"], check=True)
    return folder / name


def path_without_python(folder, *more):
    """Return a PATH that has the programs of a plain Linux desktop, and no Python."""
    folder.mkdir()
    for name in ("sh", "ldd", "bash", *more):
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


def copy_checkout(target):
    """Copy the files that a clone would have, with the changes that are not yet committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(CHECKOUT / name, target / name)
