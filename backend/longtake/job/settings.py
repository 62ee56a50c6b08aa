"""What a user can choose. The command line, the panel, saved jobs and the reference page all read this."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from longtake.job.errors import InputError

STAGES = ("frames", "geometry", "refine", "seed", "train")


@dataclass(frozen=True)
class Option:
    """How one setting is shown, and the values that it takes besides its default."""

    label: str
    help: str
    choices: dict[str, str] = field(default_factory=dict)  # value -> what it is for
    minimum: float = 0
    maximum: float = math.inf
    metavar: str = "N"


def option(default: Any, label: str, help: str, **limits: Any) -> Any:
    return field(default=default, metadata={"option": Option(label, help, **limits)})


@dataclass(frozen=True)
class Settings:
    preset: str = option(
        "standard",
        "Quality",
        "How much time to spend",
        choices={
            "draft": "A first look, and computers without an NVIDIA GPU",
            "standard": "Finished work, up to 1920 pixels",
            "best": "Hero shots: source resolution, more steps and more splats",
            "article": "The published method: 60,000 steps, its loss weights, sRGB blending",
        },
    )
    geometry: str = option(
        "auto",
        "Geometry",
        "What solves the cameras",
        choices={
            "auto": "The best engine available",
            "loger": "The LoGeR network, which this version does not include",
            "sfm": "Structure from motion, which needs no weights",
        },
    )
    device: str = option(
        "auto",
        "Device",
        "What trains the splats",
        choices={"auto": "The GPU if there is one", "cuda": "An NVIDIA GPU", "cpu": "All processor cores"},
    )
    blend: str = option(
        "auto",
        "Blending",
        "The colour space in which splats are blended",
        choices={
            "auto": "Linear, except in the article preset",
            "linear": "Linear light, as Blender blends",
            "srgb": "Encoded sRGB values, as most other viewers blend",
        },
    )
    resolution: int = option(
        0, "Resolution", "Pixels on the long side for training; 0 leaves it to the preset", minimum=64, metavar="PX"
    )
    steps: int = option(0, "Steps", "Training steps; 0 leaves it to the preset", minimum=1, maximum=10**6)
    max_splats: int = option(
        0, "Most Splats", "The most splats to grow; 0 leaves it to the preset", minimum=100, maximum=10**8
    )
    holdout: int = option(
        0, "Hold Out", "Keep every Nth keyframe out of training and score it; 0 trains on all", minimum=2
    )
    memory_budget: float = option(
        0.0, "GPU Memory", "Gigabytes of GPU memory to stay within; 0 uses what is free", minimum=1, metavar="GB"
    )
    until: str = option(
        "train",
        "Stop After",
        "The last stage to run",
        choices={
            "frames": "Choose keyframes",
            "geometry": "Solve cameras and points",
            "refine": "Adjust, level and undistort",
            "seed": "Merge points into the first splats",
            "train": "Train splats and correct the cameras",
        },
    )

    def __post_init__(self) -> None:
        for name, (default, spec) in options().items():
            value = getattr(self, name)
            if spec.choices:
                if value not in spec.choices:
                    raise InputError(f"{flag(name)} must be one of {', '.join(spec.choices)}, not {value!r}.")
            elif value != default and not (spec.minimum <= value <= spec.maximum and math.isfinite(value)):
                most = f" and at most {spec.maximum:,}" if math.isfinite(spec.maximum) else ""
                raise InputError(f"{flag(name)} must be at least {spec.minimum}{most}, not {value}.")

    @classmethod
    def read_from(cls, holder: object) -> "Settings":
        """The settings that `holder` carries as attributes, such as parsed arguments or a Blender operator."""
        return cls(**{name: getattr(holder, name) for name in options()})

    def flags(self) -> list[str]:
        return [f"{flag(name)}={getattr(self, name)}" for name in options()]


def options() -> dict[str, tuple[Any, Option]]:
    """Each setting's default and description, by name."""
    return {each.name: (each.default, each.metadata["option"]) for each in fields(Settings)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
