"""Draws the gallery's pictures. Usage: .venv/bin/python docs/make_preset_pictures.py"""

import numpy as np
from PIL import Image

from sb3_reins.core.config.presets import presets
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.envs.off_screen import render_off_screen

SIZE = (720, 400)

# A seed, the actions that lead to a telling moment, and the part of the frame to show (left, top, right, bottom).
SCENES = {
    "cartpole": (0, [0] * 5 + [1] * 4, (75, 130, 525, 380)),
    "mountaincar": (0, [0] * 38 + [2] * 44 + [0] * 42 + [2] * 33, (0, 0, 600, 400)),
    "acrobot": (0, ([0] * 6 + [2] * 6) * 3 + [0] * 5, (0, 115, 500, 485)),
    "pendulum": (6, [np.float32([0])] * 2, (70, 105, 430, 305)),
    "frozenlake": (0, [], (0, 0, 256, 256)),
    "lunarlander": (3, [0] * 42 + [2] * 14, (0, 20, 600, 353)),
}

for preset in (each for each in presets() if each.name in SCENES):
    seed, actions, box = SCENES[preset.name]
    render_off_screen()
    env = make_env(preset.settings["env"], {"render_mode": "rgb_array"})
    env.reset(seed=seed)
    for action in actions:
        env.step(action)
        env.render()
    frame = Image.fromarray(env.render()).crop(box)
    env.close()
    scale = min(SIZE[0] / frame.width, SIZE[1] / frame.height)
    method = Image.Resampling.NEAREST if preset.name == "frozenlake" else Image.Resampling.LANCZOS
    frame = frame.resize((round(frame.width * scale), round(frame.height * scale)), method)
    image = Image.new("RGB", SIZE, frame.getpixel((1, 1)))
    image.paste(frame, ((SIZE[0] - frame.width) // 2, (SIZE[1] - frame.height) // 2))
    image.save(preset.image_path, optimize=True)
