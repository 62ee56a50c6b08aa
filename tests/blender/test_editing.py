"""The edit tools, judged by what they leave to render and export."""

import shutil

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from demo.comparison import psnr
from looking import drawn, evaluated, exported, part, render

pytestmark = pytest.mark.lts

IS_NATIVE = bpy.app.version >= (5, 3)
ASKEW = Matrix.LocRotScale((3, -1, 2), Matrix.Rotation(2.0, 3, (0.5, -0.4, 0.8)), (1.5, 1.5, 1.5))


def controls(name, of="Splats"):
    return next(node for node in part(of).modifiers[name].node_group.nodes if node.type == "GROUP").inputs


def set_controls(name, of="Splats", **values):
    for label, value in values.items():
        controls(name, of)[label.replace("_", " ").title()].default_value = value


def shown():
    """How many splats the viewport has."""
    data = evaluated(part("Splats")).data
    return len(data.points) if IS_NATIVE else len(meshes_of(part("Splats")).polygons)


def meshes_of(obj):
    meshes_of.kept = evaluated(obj).evaluated_geometry()
    return meshes_of.kept.mesh


@pytest.mark.parametrize(("shape", "norm"), [("BOX", np.inf), ("SPHERE", 2)])
def test_a_crop_follows_its_empty_and_can_be_inverted_muted_and_removed(addon, root, shape, norm):
    root.matrix_world = ASKEW
    everything, name = exported().means, f"Crop {shape.title()}"

    bpy.ops.longtake.crop(shape=shape)
    empty = bpy.context.active_object
    empty.rotation_euler, empty.scale = (0.2, 0.1, 0.7), empty.scale * 0.6
    bpy.context.view_layer.update()

    local = np.insert(everything, 3, 1, axis=1) @ np.array(empty.matrix_world.inverted()).T[:, :3]
    is_inside = np.linalg.norm(local, norm, axis=1) <= 1
    assert 0.05 < is_inside.mean() < 0.95
    np.testing.assert_allclose(exported().means, everything[is_inside])
    assert shown() == is_inside.sum()
    assert name in part("Points").modifiers
    assert name in drawn(addon.ui.workbench.Edit)
    set_controls(name, invert=True)
    np.testing.assert_allclose(exported().means, everything[~is_inside])
    controls(name)[0].node.mute = True
    assert shown() == len(everything)
    bpy.ops.longtake.remove_edit(name=part("Splats").modifiers[name].node_group.name)
    assert not any("Crop" in each.name for each in (*bpy.data.objects, *part("Points").modifiers))


def test_an_animated_crop_exports_as_it_is_at_the_current_frame(root):
    bpy.ops.longtake.crop()
    empty, scenes = bpy.context.active_object, bpy.data.scenes.keys()
    for frame in (1, 21):
        empty.keyframe_insert("scale", frame=frame)
        empty.scale *= 0.5
    at_first = len(exported())

    bpy.context.scene.frame_set(15)

    assert 0 < len(exported()) == shown() < at_first
    assert bpy.data.scenes.keys() == scenes


def test_hidden_splats_export_as_shown_ones_do(root):
    bpy.ops.longtake.crop()
    before = exported().means
    bpy.ops.longtake.toggle(part="splats")
    root.location.x = 5
    np.testing.assert_allclose(exported().means, before + np.array([5, 0, 0]), atol=1e-5)


def test_a_crop_that_leaves_nothing_exports_nothing(root, tmp_path):
    bpy.ops.longtake.crop()
    bpy.context.active_object.location.z = 1000
    (path := tmp_path / "kept.ply").write_text("precious")
    with pytest.raises(RuntimeError, match="No splats are left"):
        bpy.ops.longtake.export_splats(filepath=str(path))
    assert path.read_text() == "precious"


def test_the_filter_removes_the_faint_the_large_and_the_needles(root):
    before = exported()
    _, second, longest = np.sort(before.scales).T
    limits = [float(np.quantile(each, 0.8)) * 1.0001 for each in (longest, longest / second)]

    bpy.ops.longtake.add_edit(kind="filter")
    set_controls("Filter", least_opacity=0.2, largest_size=limits[0], needle_ratio=limits[1])

    is_kept = (before.opacities >= 0.2) & (longest <= limits[0]) & (longest / second <= limits[1])
    np.testing.assert_allclose(exported().means, before.means[is_kept])


def test_floaters_go_and_surfaces_stay(job, tmp_path):
    from longtake.formats.splats import Splats, write_chunks

    job, generator = shutil.copytree(job, tmp_path / "job"), np.random.default_rng(0)
    real, path = Splats.read(job / "splats.linear.ply"), np.loadtxt(job / "trajectory.tum")[:, 1:4]
    strays = Splats(*(each[generator.choice(len(real), len(path))] for each in vars(real).values()))
    strays.means[:], strays.log_scales[:] = path + generator.normal(0, 0.2, path.shape), np.log(0.02)
    write_chunks(job / "splats.linear.ply", len(real) + len(strays), [real, strays])
    bpy.ops.longtake.import_result(directory=str(job))

    bpy.ops.longtake.add_edit(kind="floaters")

    left = set(map(tuple, exported().means))
    assert np.mean([tuple(each) in left for each in strays.means]) < 0.1
    assert np.mean([tuple(each) in left for each in real.means]) > 0.97


def test_the_confidence_filter_thins_the_points(root, job):
    from longtake.formats.points import Points

    confidence = Points.read(job / "points.ply").confidence
    least = float(np.quantile(confidence, 0.2)) + 1e-6
    bpy.ops.longtake.toggle(part="points")
    set_controls("Confidence", "Points", confidence=least)

    geometry = evaluated(part("Points")).evaluated_geometry()
    assert len(geometry.pointcloud.points) == (confidence >= least).sum() < len(confidence)


def test_a_grade_renders_as_it_exports(root):
    before, plain = exported(), render()

    bpy.ops.longtake.add_edit(kind="grade")
    np.testing.assert_allclose(exported().harmonics, before.harmonics, atol=1e-5)
    set_controls("Grade", exposure=-1)
    assert np.median(render() / plain) == pytest.approx(0.5 ** (1 / 2.2), abs=0.02)
    np.testing.assert_allclose(exported().harmonics[:, 1:], before.harmonics[:, 1:] * 0.5 ** (1 / 2.2), atol=1e-5)
    np.testing.assert_allclose(exported().opacities, before.opacities, atol=1e-5)
    set_controls("Grade", saturation=0)
    assert np.ptp(render(), axis=2).mean() < 0.005 < np.ptp(plain, axis=2).mean()


def test_baking_clears_the_transforms_and_changes_nothing_else(root):
    bpy.ops.longtake.crop()
    bpy.ops.longtake.add_edit(kind="filter")
    set_controls("Filter", largest_size=float(np.quantile(exported().scales.max(1), 0.9)) * 1.0001)
    root.matrix_world, part("Splats").location.x = ASKEW, 0.01
    before, camera = exported(), part("Camera").matrix_world.copy()

    bpy.ops.longtake.bake()

    after = exported()
    assert root.matrix_world == part("Splats").matrix_world == Matrix()
    np.testing.assert_allclose(part("Camera").matrix_world, camera, atol=1e-5)
    for name, values in vars(before).items():
        np.testing.assert_allclose(getattr(after, name), values, atol=1e-4)
    root.scale.x = 2
    with pytest.raises(RuntimeError, match="not stretched"):
        bpy.ops.longtake.bake()


def select_points(is_selected):
    obj = part("Points")
    bpy.ops.longtake.toggle(part="points")
    bpy.context.view_layer.objects.active = obj
    if obj.type == "MESH":
        obj.data.vertices.foreach_set("select", is_selected)
    else:
        obj.data.attributes.new(".selection", "BOOLEAN", "POINT").data.foreach_set("value", is_selected)
    bpy.ops.object.mode_set(mode="EDIT")


def test_the_ground_is_set_from_a_selection_with_strays(root, job):
    from longtake.formats.points import Points

    places = Points.read(job / "points.ply").positions
    is_ground = np.abs(places[:, 2]) < 0.05
    root.matrix_world = ASKEW
    select_points(is_ground | (np.arange(len(places)) % 30 == 0))

    bpy.ops.longtake.set_ground()

    bpy.context.view_layer.update()
    heights = np.insert(places[is_ground], 3, 1, axis=1) @ np.array(root.matrix_world)[2]
    assert np.median(np.abs(heights)) < 0.03
    assert root.matrix_world.col[2].normalized().z > np.cos(np.radians(1))


def test_the_scale_is_set_from_two_points(root, job):
    from longtake.formats.points import Points

    places = Points.read(job / "points.ply").positions
    with pytest.raises(RuntimeError, match="Select two points"):
        bpy.ops.longtake.set_scale(distance=2)
    select_points(np.isin(np.arange(len(places)), [3, 500]))

    bpy.ops.longtake.set_scale(distance=2)

    assert root.scale.x * np.linalg.norm(places[3] - places[500]) == pytest.approx(2, rel=1e-4)
    with pytest.raises(RuntimeError, match="at least three"):
        bpy.ops.longtake.set_ground()


@pytest.mark.skipif(not IS_NATIVE, reason="Blender's importer must draw the splats")
def test_turned_scaled_and_cropped_splats_render_the_same_once_exported_and_imported(root, tmp_path):
    whole = render()
    bpy.ops.longtake.crop()
    bpy.context.active_object.scale *= 0.8
    root.matrix_world = ASKEW
    edited = render(samples=512)  # Cycles hits splats at random, and differently once they have moved

    bpy.ops.longtake.export_splats(filepath=str(tmp_path / "edited.ply"))
    bpy.data.objects.remove(part("Splats"))
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "edited.ply"))

    assert edited.std() > 0.1
    assert psnr(edited, whole) < 25
    assert psnr(render(samples=512), edited) > 35
