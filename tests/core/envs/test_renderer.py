"""Looking at an environment never opens a window, prints or ends its process."""

import os
import random
import subprocess
import sys
import threading
from typing import ClassVar

import numpy as np
import pygame
import pytest
from odd_envs import Spaced

from sb3_reins.core.envs.frames import TextFrame
from sb3_reins.core.envs.renderer import Renderer


class PrintsInItsOwnMode(Spaced):
    metadata: ClassVar = {"render_modes": ["text"]}

    def render(self):
        if self.render_mode == "text":
            print("..@..")


class PrintsAsItDraws(Spaced):
    def render(self):
        print("drawing", random.random(), self.np_random.random())
        print("a warning", file=sys.stderr)
        thread = threading.Thread(target=print, args=["from the user's own thread"])
        thread.start()
        thread.join()
        pygame.display.set_mode((6, 4)).fill((7, 7, 7))


class FadesIn(Spaced):
    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    brightness = 0

    def render(self):
        return np.full((4, 6, 3), self.brightness, np.uint8) if self.render_mode == "rgb_array" else None


class Viewer:
    def show(self):
        import glfw  # noqa: F401


class OpensAWindowFurtherDown(Spaced):
    """Fail in `rgb_array` mode, as MuJoCo does with no display, and go for a window in any other."""

    metadata: ClassVar = {"render_modes": ["human", "rgb_array"]}

    def __init__(self):
        super().__init__()
        self.helper = Viewer()
        self.modes_tried = []

    def render(self):
        self.modes_tried.append(self.render_mode)
        if self.render_mode == "rgb_array":
            raise RuntimeError("no OpenGL")
        self.draw()

    def draw(self):
        self.helper.show()


def test_text_is_printed_in_the_mode_that_the_environment_declares(capsys):
    assert Renderer(PrintsInItsOwnMode(), None).frame() == TextFrame("..@..")
    assert not capsys.readouterr().out


def test_rendering_leaves_the_output_and_the_generators_alone(capsys):
    env = PrintsAsItDraws()
    before = random.getstate(), env.np_random.bit_generator.state
    assert Renderer(env, None).frame().pixels.shape == (4, 6, 3)
    assert tuple(capsys.readouterr()) == ("from the user's own thread\n", "")
    assert (random.getstate(), env.np_random.bit_generator.state) == before
    pygame.display.quit()


def test_a_blank_frame_is_no_picture_until_something_has_been_drawn():
    env = FadesIn()
    renderer = Renderer(env, None)
    assert renderer.frame() is None
    for env.brightness in (9, 0):
        assert renderer.frame().pixels.max() == env.brightness


def test_a_failed_mode_is_not_followed_by_one_that_may_open_a_window():
    env = OpensAWindowFurtherDown()
    with pytest.raises(RuntimeError, match="no OpenGL"):
        Renderer(env, None).frame()
    assert env.modes_tried == ["rgb_array"]


@pytest.mark.skipif(os.name != "posix", reason="SDL keeps a copy of the variables on Windows")
def test_pygame_is_off_screen_without_the_variable_that_stops_some_environments_drawing():
    code = (
        "from sb3_reins.core.envs.off_screen import render_off_screen; render_off_screen()\n"
        "import os, pygame; pygame.display.init(); print(pygame.display.get_driver(), os.getenv('SDL_VIDEODRIVER'))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "dummy None\n"
