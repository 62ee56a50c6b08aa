"""The walk as a COLMAP data set, with true or disturbed poses, and how far solved poses are from the truth."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from demo.walk import Walk
from longtake.formats.cameras import CameraTrack
from longtake.formats.poses import transform
from longtake.video.images import write_image


def write_data_set(
    folder: Path,
    walk: Walk,
    world_from_camera: np.ndarray,
    points_per_frame: int = 300,
    photos: Mapping[int, Path] | None = None,
) -> Path:
    """True points without tracks under the poses given, in COLMAP's text form; with true pictures, or only `photos`."""
    model, generator, p = folder / "sparse" / "0", np.random.default_rng(0), walk.pinhole
    model.mkdir(parents=True)
    (folder / "images").mkdir()
    images, points = [], []
    for frame in photos or range(walk.frames):
        pose, name = (
            np.linalg.inv(world_from_camera[frame]),
            f"frame{frame}{photos[frame].suffix if photos else '.png'}",
        )
        if photos:
            shutil.copyfile(photos[frame], folder / "images" / name)
        else:
            write_image(folder / "images" / name, walk.image(frame))
        numbers = [*Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True), *pose[:3, 3]]
        images.append(f"{frame + 1} {' '.join(map(str, numbers))} 1 {name}\n\n")
        colors, depths, rays = walk.look(frame, generator.random((points_per_frame, 2)) * (p.width, p.height))
        solid = np.isfinite(depths)
        positions = walk.world_from_camera[frame, :3, 3] + rays[solid] * depths[solid, None]
        points += np.column_stack([positions, 255 * colors[solid]]).tolist()
    (model / "cameras.txt").write_text(f"1 SIMPLE_RADIAL {p.width} {p.height} {p.fx} {p.cx} {p.cy} {walk.distortion}\n")
    (model / "images.txt").write_text("".join(images))
    lines = (f"{i} {x} {y} {z} {r:.0f} {g:.0f} {b:.0f} 0\n" for i, (x, y, z, r, g, b) in enumerate(points, 1))
    (model / "points3D.txt").write_text("".join(lines))
    return folder


def disturbed(walk: Walk, degrees: float = 0.5, share_of_depth: float = 0.01) -> np.ndarray:
    """The true poses, each turned and moved by exactly these amounts in random directions."""
    generator, poses = np.random.default_rng(1), walk.world_from_camera.copy()
    depth = np.median(walk.look(walk.frames // 2, generator.random((1000, 2)) * (walk.width, walk.height))[1])
    turns, moves = (
        each / np.linalg.norm(each, axis=1, keepdims=True) for each in generator.normal(size=(2, len(poses), 3))
    )
    poses[:, :3, :3] = poses[:, :3, :3] @ Rotation.from_rotvec(degrees * turns, degrees=True).as_matrix()
    poses[:, :3, 3] += share_of_depth * depth * moves
    return poses


def reprojection_errors(track: CameraTrack, walk: Walk) -> np.ndarray:
    """[F] the RMS pixels by which each frame's camera misplaces what it truly sees.

    The true points of a frame are placed in the solved world by four other keyframes, as an artist would place an
    object: by pointing at it in them.
    """
    keys, errors, generator = np.flatnonzero(track.keyframe), [], np.random.default_rng(0)
    lens = track.lenses[0]
    crop = np.median(track.intrinsics[:, 0]) / lens.params[0]  # from the footage to its undistorted plate

    def sighted(frame: int, points: np.ndarray) -> np.ndarray:
        """[N, 2] the solved camera's slopes at the pixels where the footage shows the points."""
        seen, true, solved = (
            transform(np.linalg.inv(walk.world_from_camera[frame]), points),
            walk.pinhole_at(frame),
            track.pinhole_at(frame),
        )
        slopes = seen[:, :2] / seen[:, 2:]
        pixels = slopes * (1 + walk.distortion * (slopes**2).sum(1, keepdims=True)) * true.fx + (true.cx, true.cy)
        slopes = bent = (pixels - (solved.cx, solved.cy)) * crop / solved.fx
        for _ in range(6):
            slopes = bent / (1 + lens.params[3] * (slopes**2).sum(1, keepdims=True))
        return slopes

    for frame in range(walk.frames):
        _, depth, rays = walk.look(frame, (0.1 + 0.8 * generator.random((200, 2))) * (walk.width, walk.height))
        points = walk.world_from_camera[frame, :3, 3] + (rays * depth[:, None])[np.isfinite(depth)]
        others, rows = keys[keys != frame], []
        for other in others[np.argsort(np.abs(others - frame), kind="stable")[:4]]:
            camera = np.linalg.inv(track.world_from_camera[other])
            rows.append(sighted(other, points)[..., None] * camera[2] - camera[:2])  # [N, 2, 4]
        placed = np.linalg.svd(np.concatenate(rows, axis=1))[2][:, -1]
        seen = placed @ np.linalg.inv(track.world_from_camera[frame]).T
        misses = (seen[:, :2] / seen[:, 2:3] - sighted(frame, points)) * walk.pinhole.fx
        errors.append(np.sqrt(np.mean((misses**2).sum(1))))
    return np.array(errors)


def tilt_error(solved: np.ndarray, true: np.ndarray) -> float:
    """The most degrees by which any camera's idea of up is off."""
    return float(np.degrees(np.arccos((solved[:, 2, :3] * true[:, 2, :3]).sum(1).clip(max=1))).max())


def pose_errors(solved: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """The RMS errors in degrees and in the truth's units, after the similarity that best aligns the two."""
    estimates, targets = (Rotation.from_matrix(poses[:, :3, :3]) for poses in (solved, true))
    alignment = (targets * estimates.inv()).mean()
    angles = (targets.inv() * alignment * estimates).magnitude()
    centred, goals = (poses[:, :3, 3] - poses[:, :3, 3].mean(0) for poses in (solved, true))
    turned = alignment.apply(centred)
    misses = turned * (turned * goals).sum() / (turned**2).sum() - goals
    return float(np.degrees(np.sqrt(np.mean(angles**2)))), float(np.sqrt(np.mean((misses**2).sum(1))))
