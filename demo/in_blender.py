"""The demo's second half, run in the bpy wheel: what an artist would do, from installing the zip to F12."""

import sys
from pathlib import Path

import bpy


def install_extension(archive: Path) -> None:
    """Into BLENDER_USER_RESOURCES, which must have been set before bpy was imported."""
    bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default", enable_on_install=True)


def render_still(path: Path) -> Path:
    bpy.context.scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return path


def main(archive: Path, video: Path, output: Path) -> None:
    install_extension(archive)
    bpy.ops.longtake.reconstruct(filepath=str(video), output=str(output / "job"), preset="draft", holdout=8)
    scene = bpy.context.scene
    scene.frame_set(scene.frame_end // 2)
    bpy.ops.wm.save_as_mainfile(filepath=str(output / f"{video.stem}.blend"))
    render_still(output / f"{video.stem}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
