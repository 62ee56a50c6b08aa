"""What each stage is asked to do: a preset with the user's settings applied.

A stage runs again when its part of the recipe changes, so nothing here may depend on the machine.
"""

from dataclasses import dataclass, replace
from math import ceil

from longtake.job.settings import Settings, check_overlap


@dataclass(frozen=True)
class Growth:
    """An amount that grows with the number of keyframes, so that detail does not thin out along a long walk."""

    per_keyframe: int
    least: int

    @classmethod
    def fixed(cls, amount: int) -> "Growth":
        return cls(0, amount)

    def at(self, keyframes: int) -> int:
        return max(self.per_keyframe * keyframes, self.least)

    def scaled(self, share: float) -> "Growth":
        return Growth(ceil(share * self.per_keyframe), ceil(share * self.least))


@dataclass(frozen=True)
class FramesRecipe:
    long_side: int  # pixels; 0 keeps the source's
    spacing: float  # image motion between keyframes, as a share of the long side
    stride: int = 0  # above zero, every so many frames are keyframes instead
    masks: str = ""
    start: int = 0  # the range of the source's frames, as in a slice
    stop: int = 0  # 0 for its end


@dataclass(frozen=True)
class LogerRecipe:
    """All that decides the network's raw windows, besides the keyframes."""

    checkpoint: str = Settings.checkpoint
    window: int = Settings.window
    overlap: int = Settings.overlap
    reset: int = Settings.reset
    base_rate: float = Settings.base_rate
    pixels: int = 266 * 476  # of a frame, at the footage's aspect
    test_time_training: bool = True
    sliding_attention: bool = True
    round_angles: bool = True  # rotary angles in half precision on a GPU, as the authors' code has them

    def __post_init__(self) -> None:
        check_overlap(self.window, self.overlap)


@dataclass(frozen=True)
class GeometryRecipe:
    pixels: int  # features are found in pictures of this size, whatever size supervises training
    features: int  # per keyframe
    engine: str = Settings.geometry
    loger: LogerRecipe = LogerRecipe()
    scale_mode: str = Settings.scale_mode


@dataclass(frozen=True)
class RefineRecipe:
    bundle_adjust: bool = True


@dataclass(frozen=True)
class SeedRecipe:
    """A point is in a dense region when `neighbours` others lie within `radius`, in median spacings."""

    neighbours: int = 8
    radius: float = 3.0
    voxel: float = 1.0  # edge of the voxels that merge dense regions, in median spacings
    most: Growth = Growth(2_000, 200_000)  # well below the splats, which need room to grow


@dataclass(frozen=True)
class TrainRecipe:
    steps: Growth
    splats: Growth
    blend: str = "linear"
    holdout: int = 0
    memory_budget: float = 0.0
    blocks: int = 0  # for each shot; 0 leaves it to the memory
    checkpoint_seconds: float = 45.0
    rasteriser: str = Settings.rasteriser
    pace: float = 1.0  # multiplies every learning rate
    stereo_side: int = 256  # pixels on the long side of the depth maps that make a sparse start dense; 0 for none
    fill_gaps: bool = True  # adds seeds where the geometry found nothing
    coarse_until: float = 0.6  # the share of the steps that train on reduced images
    densify_until: float = 0.75  # the share of the steps in which splats are cloned, split and pruned
    least_pull: float = 3.6e-4  # the mean pull, in half pictures, on a splat that has more detail than it can draw
    depth_weights: tuple[float, float] = (0.03, 0.0003)  # at the first and last step
    anchor_weight: float = 1.0
    anchor_all: bool = False  # otherwise only the visible Gaussians that came from dense seeds
    overdraw_weight: float = 5e-5  # keeps them compact, or they become a haze of large, faint needles
    random_background: bool = True  # makes surfaces opaque, where a black one lets dark ones stay clear
    correct_poses: bool = True
    pose_steps: tuple[float, float] = (5e-3, 2e-5)  # the longest, in radians of image motion, at the start and the end
    match_exposure: bool = True
    ignore_passing: bool = True  # people and cars

    def for_rough_poses(self) -> "TrainRecipe":
        """Stereo would find nonsense, and the cameras need time to settle. A fixed number of steps stays."""
        s = self.steps
        steps = Growth(2 * s.per_keyframe, 2 * s.least) if s.per_keyframe else s
        return replace(self, steps=steps, stereo_side=0, pose_steps=(1e-2, 1e-4))


@dataclass(frozen=True)
class Recipe:
    frames: FramesRecipe
    geometry: GeometryRecipe
    train: TrainRecipe
    refine: RefineRecipe = RefineRecipe()
    seed: SeedRecipe = SeedRecipe()


PRESETS = {
    "draft": Recipe(
        FramesRecipe(long_side=640, spacing=0.05),
        GeometryRecipe(pixels=640 * 360, features=1500),
        TrainRecipe(
            steps=Growth(18, 1_000),
            splats=Growth(1_000, 60_000),
            stereo_side=160,
            coarse_until=0.7,
            least_pull=5.4e-4,
            overdraw_weight=5e-4,  # few splats grow large, and Cycles then layers them differently from the trainer
        ),
        seed=SeedRecipe(most=Growth(400, 24_000)),
    ),
    "standard": Recipe(
        FramesRecipe(long_side=1920, spacing=0.035),
        GeometryRecipe(pixels=640 * 360, features=1500),
        TrainRecipe(steps=Growth(20, 2_000), splats=Growth(5_000, 500_000)),
    ),
    "best": Recipe(
        FramesRecipe(long_side=0, spacing=0.025),
        GeometryRecipe(pixels=1280 * 720, features=4000),
        TrainRecipe(
            steps=Growth(80, 6_000),
            splats=Growth(15_000, 2_000_000),
            coarse_until=0.4,
            least_pull=2.3e-4,
        ),
        seed=SeedRecipe(most=Growth(6_000, 800_000)),
    ),
    "article": Recipe(
        FramesRecipe(long_side=1920, spacing=0.035),
        GeometryRecipe(pixels=640 * 360, features=1500),
        TrainRecipe(
            steps=Growth.fixed(60_000),
            splats=Growth(5_000, 500_000),
            blend="srgb",
            stereo_side=0,
            fill_gaps=False,
            coarse_until=0.0,
            densify_until=1.0,
            depth_weights=(1.0, 0.01),
            anchor_all=True,
            overdraw_weight=0.0,
            random_background=False,
            match_exposure=False,
            ignore_passing=False,
        ),
        RefineRecipe(bundle_adjust=False),
    ),
}

# Converts trained splats to the other blend space: nothing is added, removed or moved far.
REFIT = TrainRecipe(
    steps=Growth(5, 400),
    splats=Growth.fixed(0),
    pace=0.3,
    coarse_until=0.0,
    densify_until=0.0,
    overdraw_weight=0.0,
    random_background=False,
    correct_poses=False,
    ignore_passing=False,
)

# Corrects the poses of views that were not trained on, and nothing else.
POSE_FIT = replace(
    REFIT, steps=Growth(24, 0), pace=0.0, coarse_until=0.65, depth_weights=(0.0, 0.0), correct_poses=True
)

_RETRAINING = 0.3  # its steps, as a share of the job's


def recipe_for(settings: Settings) -> Recipe:
    preset = PRESETS[settings.preset]
    train = replace(
        preset.train,
        steps=Growth.fixed(settings.steps) if settings.steps else preset.train.steps,
        splats=Growth.fixed(settings.max_splats) if settings.max_splats else preset.train.splats,
        blend=preset.train.blend if settings.blend == "auto" else settings.blend,
        holdout=settings.holdout,
        rasteriser=settings.rasteriser,
        memory_budget=settings.memory_budget,
        blocks=settings.blocks,
    )
    frames = replace(
        preset.frames,
        long_side=settings.resolution or preset.frames.long_side,
        stride=settings.stride,
        masks=settings.masks,
        start=max(settings.first_frame - 1, 0),
        stop=settings.last_frame,
    )
    geometry = replace(preset.geometry, engine=settings.geometry)
    if settings.geometry != "sfm":
        loger = LogerRecipe(settings.checkpoint, settings.window, settings.overlap, settings.reset, settings.base_rate)
        geometry = replace(geometry, loger=loger, scale_mode=settings.scale_mode)
    return replace(preset, frames=frames, geometry=geometry, train=train)


def retraining_recipe(trained: Settings, asked: Settings) -> TrainRecipe:
    """For a job that was `trained` so: the same photos and losses, but no splat is added and no camera moves."""
    recipe = recipe_for(trained).train
    return replace(
        recipe,
        steps=Growth.fixed(asked.steps) if asked.steps else recipe.steps.scaled(_RETRAINING),
        memory_budget=asked.memory_budget,
        rasteriser=asked.rasteriser,
        coarse_until=0.0,
        densify_until=0.0,
        depth_weights=(0.0, 0.0),
        anchor_all=False,
        correct_poses=False,
    )
