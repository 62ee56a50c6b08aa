"""Writes settings.md from the definitions of the settings and presets."""

from pathlib import Path

from longtake.job.recipe import PRESETS
from longtake.job.settings import flag, options

PAGE = Path(__file__).with_name("settings.md")


def _growth(growth):
    if not growth.per_keyframe:
        return f"{growth.least:,}"
    return f"{growth.per_keyframe:,} a keyframe, and at least {growth.least:,}"


def _settings():
    for name, (default, spec) in options().items():
        choices = "".join(f"<br>`{value}`: {text}" for value, text in spec.choices.items())
        yield f"| `{flag(name)}` | {spec.label} | {f'`{default}`' * (default != '')} | {spec.help}{choices} |\n"


def _presets():
    for name, recipe in PRESETS.items():
        frames = recipe.frames
        sizes = f"{frames.long_side or 'source'} | {recipe.geometry.pixels / 1e6:.2f} MP | {frames.spacing:.1%}"
        yield f"| `{name}` | {sizes} | {_growth(recipe.train.steps)} | {_growth(recipe.train.splats)} |\n"


def settings_page():
    return f"""<!-- Written by settings_page.py. -->
# Settings

Each setting is a flag of `longtake reconstruct` and `blender -b -c longtake`, a field of the panel, and an
argument of `bpy.ops.longtake.reconstruct`, where `--max-splats` is spelled `max_splats`.

| Flag | In the panel | Default | Meaning |
|---|---|---|---|
{"".join(_settings())}
## Presets

The training size is in pixels on the long side; footage is never enlarged. Spacing is the image motion between
keyframes, as a share of the long side. On a GPU, the memory budget may lower the number of splats.

| Preset | Training size | Geometry size | Spacing | Steps | Most splats |
|---|---|---|---|---|---|
{"".join(_presets())}
[The method](method.md#the-article-preset) lists what else sets `article` apart.
"""


if __name__ == "__main__":
    PAGE.write_text(settings_page(), encoding="utf-8")
