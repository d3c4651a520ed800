"""Icons, pictures, presets, key maps and the style sheet."""

from pathlib import Path

RESOURCES = Path(__file__).parent
