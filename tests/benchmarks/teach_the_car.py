"""Times "Teach the car" from the click to the agent's first flag, in presenter mode on a virtual display.

The player is scripted: it finds the car on the screen, and presses real keys.
Usage: .venv/bin/python tests/benchmarks/teach_the_car.py [--size 1920x1080] [--gif FILE] [--shots FOLDER]
"""

import argparse
import os
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

import numpy as np
from desktop import reins_on_a_desktop, status_of
from PIL import Image, ImageFilter, ImageGrab

from sb3_reins.core.runs.demonstrations import list_demonstrations
from sb3_reins.core.runs.folder import RunFolder

TARGET_SECONDS = 90
REACTION_SECONDS = 0.1
READING_SECONDS = 5
FLAG = 0.935
"""Of the picture's width."""
GIF_WIDTH = 720
GIF_SECONDS_PER_FRAME = 0.25
GIF_SPEED = 3


class Visitor:
    def __init__(self, screen, shots):
        self.screen = screen
        self.shots = shots
        self.frames = []
        self._last_frame = 0

    def look(self):
        """Return where the car is, from 0 to 1. It is the one solid dark thing on the one bright picture."""
        self.image = ImageGrab.grab(xdisplay=self.screen.environment["DISPLAY"])
        if time.monotonic() - self._last_frame > GIF_SECONDS_PER_FRAME:
            self._last_frame = time.monotonic()
            self.frames.append(self.image.reduce(self.image.width // GIF_WIDTH))
        small = self.image.reduce(self.image.width // 640).convert("L")
        shades = np.asarray(small)
        sky = shades == 128 + np.bincount(shades.ravel(), minlength=256)[128:].argmax()
        columns = np.flatnonzero(sky.mean(0) > 0.2)
        rows = np.flatnonzero(sky.mean(1) > 0.2)
        if not (len(columns) and len(rows)):
            return None
        frame = small.crop((columns[0], rows[0], columns[-1], rows[-1])).filter(ImageFilter.MaxFilter(5))
        car = np.nonzero(np.asarray(frame) < 20)[1]
        return car.mean() / frame.width if len(car) else None

    def watch(self, condition):
        self.screen.wait_for(lambda: condition(self.look()), poll=0.02)

    def wait(self, seconds):
        until = time.monotonic() + seconds
        self.watch(lambda _: time.monotonic() > until)

    def capture(self, name):
        if self.shots:
            self.image.save(self.shots / f"{name}.png")

    def drive(self, run):
        """Hold the key for the way that the car was rolling a moment ago."""
        seen = deque()
        held = "Left"
        self.screen.do("key", "t", "keydown", held)
        self.watch(lambda _: status_of(run)["person_driving"])
        while (status := status_of(run))["person_driving"]:
            if (place := self.look()) is not None:
                seen.append((time.monotonic(), place))
            while len(seen) > 2 and seen[1][0] < time.monotonic() - REACTION_SECONDS:
                seen.popleft()
            moved = seen[-1][1] - seen[0][1] if seen else 0
            if 0.0005 < abs(moved) < 0.2 and (wanted := "Right" if moved > 0 else "Left") != held:
                self.screen.do("keyup", held, "keydown", held := wanted)
            if 200 < status["person_steps"] < 230:
                self.capture("driving")
        self.screen.do("keyup", held)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--gif", type=Path)
    parser.add_argument("--shots", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        run = Path(home, "runs", "MountainCar-v0_PPO_1")
        Path(home, "window.ini").write_text("[General]\ntheme=dark")
        with reins_on_a_desktop(size=arguments.size) as screen:
            visitor = Visitor(screen, arguments.shots)
            start = time.monotonic()
            screen.click_feature()
            screen.wait_for((run / "status.json").exists)
            screen.do("sleep", 0.5, "key", "F11")
            screen.focus("Presenter")
            screen.wait_for(lambda: status_of(run)["state"] == "paused")
            visitor.wait(READING_SECONDS)
            visitor.capture("invitation")
            visitor.drive(run)
            handed_back = time.monotonic()
            visitor.watch(lambda place: place is not None and place < 0.6)
            visitor.watch(lambda place: place is not None and place > FLAG)
            seconds = time.monotonic() - start
            print(f"{seconds:.0f} s from the click to the flag, the last {time.monotonic() - handed_back:.0f} s alone.")
            print("The player scored", *(each.score for each in list_demonstrations(RunFolder(run))))
            visitor.wait(4)
            visitor.capture("success")
            screen.do("key", "F11")
            screen.process.terminate()
            screen.process.wait(30)
    if arguments.gif:
        frames = [each.resize((GIF_WIDTH, GIF_WIDTH * 9 // 16), Image.Resampling.LANCZOS) for each in visitor.frames]
        palette = Image.fromarray(np.vstack(frames[::10])).quantize(96, Image.Quantize.FASTOCTREE)
        first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
        milliseconds = 1000 * GIF_SECONDS_PER_FRAME / GIF_SPEED
        first.save(arguments.gif, save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=True)
    return int(seconds >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
