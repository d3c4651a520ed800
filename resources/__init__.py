"""This package holds the icons, images, presets, key maps and style sheet."""

from pathlib import Path

RESOURCES = Path(__file__).parent
