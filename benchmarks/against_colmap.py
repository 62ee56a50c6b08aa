"""Camera tracking beside COLMAP's global pipeline: time, accuracy, and the picture that training makes of each."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import colmap_peer
from benchmarks.common import reconstruct, row
from longtake.formats.cameras import CameraTrack
from longtake.geometry.features import detect, match
from longtake.video.images import read_image
from longtake.video.keyframes import image_path

TRUE_FROM = {"kitti00": 14}  # its first true poses contradict the pictures
TRAINING = ("--preset=draft", "--holdout=8", "--steps=1500", "--max-splats=30000")


def path_error(scene, frames, poses):
    """RMS, after the similarity that best aligns the positions with the clip's true ones."""
    if not (scene / "poses.tum").exists():
        return ""
    kept = frames >= TRUE_FROM.get(scene.name, 0)
    solved, true = (
        each - each.mean(0) for each in (poses[kept, :3, 3], np.loadtxt(scene / "poses.tum")[frames[kept], 1:4])
    )
    turned = Rotation.align_vectors(true, solved)[0].apply(solved)
    return f"{np.sqrt(((turned * (turned * true).sum() / (turned**2).sum() - true) ** 2).sum(1).mean()):.3f}"


def flips(poses):
    rotations = Rotation.from_matrix(poses[:, :3, :3])
    return int(((rotations[:-1].inv() * rotations[1:]).magnitude() > np.radians(90)).sum())


def closure(job):
    """Features placed by two keyframes near the start and found again in the last: their count and pixel misses."""
    track = CameraTrack.read(job)
    frames, p = np.flatnonzero(track.keyframe), track.pinhole
    images = {frame: read_image(image_path(job / "seed", frame)) for frame in [*frames[:25], frames[-1]]}
    found = {frame: detect(image, None, 3000, np.zeros((0, 2)), (p.width, p.height)) for frame, image in images.items()}

    def verified(first, second):
        rows = match(found[first], found[second])
        agree = cv2.findFundamentalMat(
            found[first].pixels[rows[:, 0]], found[second].pixels[rows[:, 1]], cv2.FM_RANSAC, 1
        )
        return rows[agree[1][:, 0] > 0]

    first = max(frames[3:25], key=lambda frame: len(match(found[frame], found[frames[-1]])))
    second, last = frames[np.searchsorted(frames, first) - 3], frames[-1]
    near, far = verified(first, second), verified(first, last)
    _, in_near, in_far = np.intersect1d(near[:, 0], far[:, 0], return_indices=True)
    cameras = [[p.fx, 0, p.cx], [0, p.fy, p.cy], [0, 0, 1]] @ np.linalg.inv(
        track.world_from_camera[[first, second, last]]
    )[:, :3]
    sightings = (found[frame].pixels[rows].T for frame, rows in zip((first, second), near[in_near].T, strict=True))
    seen = (cameras[2] @ cv2.triangulatePoints(cameras[0], cameras[1], *sightings)).T
    return np.linalg.norm(seen[:, :2] / seen[:, 2:] - found[last].pixels[far[in_far, 1]], axis=1)


def track_both(scene, work):
    seconds, frames, poses = colmap_peer.solve(scene / "video.mp4", work / "peer", colmap_peer.TUNINGS[scene.name])
    report = reconstruct(scene / "video.mp4", work / "track", "--geometry=sfm", "--until=refine")
    ours = CameraTrack.read(work / "track").world_from_camera
    row(
        scene.name,
        "{keyframes_solved} / {keyframes} | {frames_solved} / {frames} | {shots}".format(**report),
        f"{report['wall']:.1f} s | {seconds:.1f} s",
        f"{path_error(scene, np.arange(len(ours)), ours)} | {path_error(scene, frames, poses)}",
        f"{flips(ours)} | {flips(poses)}",
    )


def train_both(scene, work):
    """On the same frames, which are the peer's."""
    stride = colmap_peer.TUNINGS[scene.name].stride
    ours = reconstruct(scene / "video.mp4", work / "ours", "--geometry=sfm", f"--stride={stride}", *TRAINING)
    theirs = reconstruct(work / "peer", work / "theirs", *TRAINING)
    row(scene.name, *(f"{each['holdout_psnr']:.2f}" for each in (ours, theirs)))
    if scene.name == "office_loop":
        misses = closure(work / "ours")
        print(
            f"Its end finds {len(misses)} points of its start, {np.median(misses):.2f} px off at the median;", end=" "
        )
        print(f"{np.mean(misses < 2):.0%} are within 2 px.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path, help="folders that each hold a video.mp4")
    parser.add_argument("--work", type=Path, default=Path("out/against_colmap"))
    options = parser.parse_args()
    row("Clip", "Keyframes solved", "Frames solved", "Shots", "Time", "Peer", "Path error", "Peer", "Flips", "Peer")
    for scene in options.scenes:
        track_both(scene, options.work / scene.name)
    row("Clip", "PSNR", "On the peer's poses")
    for scene in options.scenes:
        train_both(scene, options.work / scene.name)
