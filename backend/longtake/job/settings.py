"""What a user can choose. The command line, the panel, saved jobs and the reference page all read this."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from longtake.job.errors import InputError

STAGES = ("frames", "geometry", "refine", "seed", "train")

_LARGEST = 2**31 - 1  # of any number: all that Blender's properties hold


@dataclass(frozen=True)
class Option:
    """How one setting is shown, and the values that it takes besides its default."""

    label: str
    help: str
    choices: dict[str, str] = field(default_factory=dict)  # value -> what it is for
    minimum: float = 0
    maximum: float = math.inf
    metavar: str = "N"
    is_loger: bool = False  # whether only that engine reads it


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
            "auto": "LoGeR if there is a GPU and a checkpoint, otherwise SfM",
            "loger": "The LoGeR network. Its weights are not for commercial use",
            "sfm": "Structure from motion, which needs no weights and suits paid work",
        },
    )
    first_frame: int = option(
        0, "First Frame", "Where to begin, counting from 1 as Blender does; 0 is the footage's start", maximum=10**7
    )
    last_frame: int = option(0, "Last Frame", "The last frame to use; 0 is the footage's end", maximum=10**7)
    device: str = option(
        "auto",
        "Device",
        "What runs LoGeR and trains the splats",
        choices={"auto": "The GPU if there is one", "cuda": "An NVIDIA GPU", "cpu": "All processor cores"},
    )
    rasteriser: str = option(
        "triton",
        "Rasteriser",
        "What draws the splats while a GPU trains them",
        choices={
            "triton": "Longtake's own kernels",
            "gsplat": "gsplat, to compare with. It is far slower, and needs the CUDA toolkit and a C++ compiler",
        },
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
    blocks: int = option(
        0,
        "Blocks",
        "Train each shot in this many parts, which a cluster can share; 0 uses as few as fit in memory",
        minimum=1,
        maximum=256,
    )
    cluster: str = option(
        "", "Cluster", "The HOST:PORT of a Ray cluster that shares the job folder, to work there", metavar="ADDRESS"
    )
    stride: int = option(0, "Stride", "Make every Nth frame a keyframe; 0 chooses sharp ones by camera motion")
    masks: str = option(
        "",
        "Masks",
        "A folder with a picture for each frame, or one for all: what is black or clear in it is ignored",
        metavar="FOLDER",
    )
    until: str = option(
        "train",
        "Stop After",
        "The last stage to run",
        choices={
            "frames": "Choose keyframes",
            "geometry": "Solve cameras and points",
            "refine": "Adjust, level, and solve every frame",
            "seed": "Undistort keyframes and merge points into the first splats",
            "train": "Train splats and correct the cameras",
        },
    )
    checkpoint: str = option(
        "", "Checkpoint", "A LoGeR or LoGeR_star file; if empty, the downloaded one", metavar="FILE", is_loger=True
    )
    window: int = option(
        64, "Window", "Keyframes that LoGeR sees at once; longer windows drift less", minimum=2, is_loger=True
    )
    overlap: int = option(12, "Overlap", "Keyframes that consecutive windows share", minimum=1, is_loger=True)
    reset: int = option(8, "Reset Interval", "Windows between resets of the long memory; 0 never resets", is_loger=True)
    base_rate: float = option(
        0.01,
        "Base Rate",
        "The long memory's base learning rate. It weighs tokens against each other; the step's size is fixed",
        minimum=1e-6,
        maximum=10,
        metavar="RATE",
        is_loger=True,
    )
    scale_mode: str = option(
        "robust",
        "Scale Mode",
        "How each window is joined to the last",
        choices={
            "robust": "Scale, turn and position from all shared frames, ignoring those that disagree",
            "median": "The first shared frame's pose, and its median depth ratio",
            "median_all": "That pose, and the median ratio of all shared frames",
            "trimmed_mean": "That pose, and the mean of the middle half of its ratios",
            "trimmed_mean_all": "That pose, and the same mean over all shared frames",
            "sim3_avg1": "That pose, and a scale halfway from its median ratio to 1",
            "se3": "That pose, with no change of scale, as LoGeR_star was published",
            "none": "As se3, but only after a reset, as LoGeR was published",
        },
        is_loger=True,
    )

    def __post_init__(self) -> None:
        if self.overlap == 0:
            raise InputError("--overlap cannot be 0: with no shared frames, every window lands in the same place.")
        for name, (default, spec) in options().items():
            value, most = getattr(self, name), min(spec.maximum, _LARGEST)
            if spec.choices:
                if value not in spec.choices:
                    raise InputError(f"{flag(name)} must be one of {', '.join(spec.choices)}, not {value!r}.")
            elif isinstance(value, str) or value == default:
                continue
            elif not spec.minimum <= value <= most:
                limit = f" and at most {most:,}" if math.isfinite(spec.maximum) or value > most else ""
                raise InputError(f"{flag(name)} must be at least {spec.minimum}{limit}, not {value}.")
        check_overlap(self.window, self.overlap)
        if 0 < self.last_frame <= self.first_frame:
            raise InputError(f"The last frame ({self.last_frame}) must come after the first ({self.first_frame}).")

    @classmethod
    def read_from(cls, holder: object) -> "Settings":
        """The settings that `holder` carries as attributes, such as parsed arguments or a Blender operator."""

        def read(name: str) -> Any:
            value = getattr(holder, name)  # Blender keeps floats in single precision, and 0.01 must stay 0.01
            return float(f"{value:.6g}") if isinstance(value, float) else value

        return cls(**{name: read(name) for name in options()})

    def flags(self) -> list[str]:
        return [f"{flag(name)}={getattr(self, name)}" for name in options()]


def check_overlap(window: int, overlap: int) -> None:
    if not 0 <= overlap < window:
        raise InputError(f"The overlap ({overlap}) must be below the window ({window}), or windows never move on.")


def options() -> dict[str, tuple[Any, Option]]:
    """Each setting's default and description, by name."""
    return {each.name: (each.default, each.metadata["option"]) for each in fields(Settings)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
