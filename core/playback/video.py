"""Write frames to an MP4 or GIF file."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..envs.frames import Frame, ImageFrame, TextFrame
from ..errors import BadInput, install_advice
from ..util.atomic import rename

_REQUIREMENTS = {".gif": {"PIL": "pillow"}, ".mp4": {"PIL": "pillow", "av": "av"}}
_GAP = 8
_MIN_SIDE = 240
_MAX_GIF_FPS = 25
_MAX_GIF_PIXELS = 1_000_000_000


def check_video_path(path: Path) -> None:
    """Raise `BadInput` unless `path` ends in .mp4 or .gif and the packages for that format are installed."""
    if path.suffix.lower() not in _REQUIREMENTS:
        raise BadInput(f"{path.name} should end in .mp4 or .gif")
    for module, requirement in _REQUIREMENTS[path.suffix.lower()].items():
        if not importlib.util.find_spec(module):
            raise BadInput(f"A {path.suffix} file needs {requirement}. {install_advice(requirement)}")


class VideoWriter:
    """Write a video under a temporary name, and rename it once it is complete."""

    def __init__(self, path: Path, frames_per_second: float) -> None:
        check_video_path(path)
        self._path = path
        self._temporary_path = path.with_name(f".{path.name}.new")
        self._fps = frames_per_second
        self._count = 0
        self._size: tuple[int, int] | None = None
        self._gif_frames: list[Any] = []
        self._gif_stride = max(round(frames_per_second / _MAX_GIF_FPS), 1)
        self._video: Any = None

    def add(self, frames: Sequence[Frame]) -> None:
        """Add one video frame that shows `frames` side by side."""
        image = self._compose(frames)
        if self._path.suffix.lower() == ".mp4":
            self._encode(image)
        elif self._count % self._gif_stride == 0:
            if len(self._gif_frames) * image.width * image.height > _MAX_GIF_PIXELS:
                raise BadInput("This episode is too long for a GIF. Save it as MP4")
            self._gif_frames.append(image.quantize(method=2))
        self._count += 1

    def finish(self) -> None:
        if self._video:
            self._video.mux(self._video.streams[0].encode())
            self._video.close()
        else:
            each = round(1000 * self._gif_stride / self._fps)
            durations = [each] * (len(self._gif_frames) - 1) + [1000]
            self._gif_frames[0].save(
                self._temporary_path,
                "GIF",
                save_all=True,
                append_images=self._gif_frames[1:],
                duration=durations,
                loop=0,
            )
        rename(self._temporary_path, self._path)

    def abandon(self) -> None:
        """Stop writing, and delete the temporary file."""
        if self._video:
            self._video.close()
        self._temporary_path.unlink(missing_ok=True)

    def _compose(self, frames: Sequence[Frame]) -> Any:
        from PIL import Image

        parts = [_as_image(each) for each in frames]
        if not self._size:  # H.264 needs even sides
            width = sum(each.width + _GAP for each in parts) - _GAP
            height = max(each.height for each in parts)
            self._size = width + width % 2, height + height % 2
        image = Image.new("RGB", self._size, "gray")
        left = 0
        for part in parts:
            image.paste(part, (left, 0))
            left += part.width + _GAP
        return image

    def _encode(self, image: Any) -> None:
        import av

        if not self._video:
            self._video = av.open(str(self._temporary_path), "w", "mp4")
            stream = self._video.add_stream("h264", max(round(self._fps), 1))
            stream.width = image.width
            stream.height = image.height
            stream.pix_fmt = "yuv420p"
        frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        self._video.mux(self._video.streams[0].encode(frame))


def _as_image(frame: Frame) -> Any:
    from PIL import Image, ImageDraw, ImageFont

    if isinstance(frame, ImageFrame):
        image = Image.fromarray(frame.pixels)
    elif isinstance(frame, TextFrame):
        lines = frame.text.splitlines()
        image = Image.new("RGB", (12 * max(map(len, lines)) + 24, 20 * len(lines) + 24), "white")
        pen = ImageDraw.Draw(image)
        font = ImageFont.load_default(16)
        for row, line in enumerate(lines):  # letter by letter, since Pillow's default font is not monospaced
            for column, letter in enumerate(line):
                pen.text((18 + 12 * column, 22 + 20 * row), letter, "black", font, "mm")
    else:
        raise BadInput("This environment draws no picture. Name a function that does in watch.draw")
    zoom = max(_MIN_SIDE // min(image.size), 1)
    return image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)
