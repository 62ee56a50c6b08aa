"""What the artist has done, found by comparing a shot's edited splats with the job's own.

A splat is known by its place. Retraining never changes that, so its results can be edited and compared again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.formats.splats import CHUNK, Splats, count_in, read_chunks
from longtake.job.errors import InputError
from longtake.job.task import Meter, OnProgress, counted
from longtake.parallel import ahead
from longtake.splats.gaussians import BATCH

_SAME_PLACE = 2e-5  # of the scene's depth plus the distance from the origin: rounding, on the way through Blender
_SAME_TURN, _SAME_LOOK = 1e-4, 1e-3
_RECOGNISED = 0.05  # the share of the edited splats, at least, that must be the job's
_NEIGHBOURS = 16
_SLACK = 0.05  # in a search for the nearest splat, which is otherwise slow from afar
_EMPTIED = 0.1  # the share of a neighbourhood's opacity that may be left where a thing was
_HAZE, _SOLID = 0.15, 0.5  # opacities below which a splat is never a thing by itself, and above which it may always be
_INVISIBLE = 1 / 255
# How far healing may lower and raise a neighbourhood's median look.
_HEALING = np.array([[-0.1, -0.1, -0.1, -0.4, -0.7], [0.1, 0.1, 0.1, np.inf, np.inf]])


@dataclass(frozen=True)
class Edits:
    """Of a shot that had O splats and has E, each in the order of its files."""

    stands_in: np.ndarray  # [O] whether it belongs to a thing that was removed, or was itself changed
    is_left: np.ndarray  # [E] whether it is one of the job's, which the artist has neither moved nor changed
    is_altered: np.ndarray  # [E] whether it can be seen, and is not
    clearance: np.ndarray  # [E] its distance from the nearest that stands in

    @classmethod
    def between(
        cls, originals: Sequence[Path], edited: Sequence[Path], unit: float, on_progress: OnProgress = lambda done: None
    ) -> "Edits":
        meter = Meter(on_progress, 6)  # in rough shares of the time
        before, after = (_Traits.read(paths, meter.part(1)) for paths in (originals, edited))
        misses, sources = _nearest(before.places, after.places, meter.part(1))
        is_known = misses < _SAME_PLACE * (unit + np.linalg.norm(after.places, axis=1))
        if is_known.sum() < _RECOGNISED * len(after):
            raise InputError(
                f"The splats in '{edited[0]}' are not this job's: they come from another job or an earlier run, "
                "or are not in the job's own world."
            )
        is_visible = np.isfinite(after.looks).all(1) & (after.opacities >= _INVISIBLE)
        rows = np.flatnonzero(is_known & is_visible)
        is_changed = _changed(before[sources[rows]], after[rows])
        left = rows[~is_changed]
        faintest = max(each.min(initial=1) for each in (after.opacities[left], before.opacities[sources[left]]))
        stands_in = _things(before, _marked(sources[left], len(before)), faintest, meter.part(2))
        stands_in[np.setdiff1d(sources[rows[is_changed]], sources[left])] = True
        is_left = _marked(left, len(after))
        clearance, _ = _nearest(before.places[stands_in], after.places, meter.part(1))
        return cls(stands_in, is_left, is_visible & ~is_left, clearance.astype(np.float32))


@dataclass(frozen=True)
class _Traits:
    places: np.ndarray  # [N, 3]
    turns: np.ndarray  # [N, 4] unit quaternions
    looks: np.ndarray  # [N, 5] base colour, opacity, and the largest log scale; not finite if anything is broken

    @classmethod
    def read(cls, paths: Sequence[Path], on_progress: OnProgress) -> "_Traits":
        chunks = ahead(each for path in paths for each in read_chunks(path))
        columns = map(cls._columns, counted(chunks, sum(map(count_in, paths)) // CHUNK + len(paths), on_progress))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    @staticmethod
    @np.errstate(all="ignore")
    def _columns(splats: Splats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        turns = splats.quaternions / np.linalg.norm(splats.quaternions, axis=1, keepdims=True)
        colors = CONSTANT_HARMONIC * splats.harmonics[:, 0]
        looks = np.column_stack([colors, splats.opacities, splats.log_scales.max(1)])
        looks[~np.isfinite((splats.means + splats.log_scales + splats.harmonics.sum(1)).sum(1) + turns.sum(1))] = np.nan
        return np.nan_to_num(splats.means, nan=0, posinf=0, neginf=0), turns, looks

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: np.ndarray) -> "_Traits":
        return _Traits(self.places[rows], self.turns[rows], self.looks[rows])

    @property
    def opacities(self) -> np.ndarray:
        return self.looks[:, 3]


def _changed(before: _Traits, after: _Traits) -> np.ndarray:
    """[N] which of the pairs differ by the artist's doing.

    An earlier retraining changes looks too, but it turns every splat that it touches. Among those, only a change
    that a whole neighbourhood shares is the artist's.
    """
    changes, signs = after.looks - before.looks, np.sign((after.turns * before.turns).sum(1, keepdims=True))
    is_turned = np.abs(after.turns - signs * before.turns).max(1) > _SAME_TURN
    is_changed = ~is_turned & (np.abs(changes).max(1) > _SAME_LOOK)
    for near in _neighbourhoods(after.places, after.places[is_turned & _exceeds(changes, _HEALING)]):
        members = near[_exceeds(np.median(changes[near], axis=1), _HEALING)].ravel()
        is_changed[members[_exceeds(changes[members], _HEALING / 2)]] = True
    return is_changed


def _exceeds(changes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return ((changes < limits[0]) | (changes > limits[1])).any(1)


def _things(splats: _Traits, is_left: np.ndarray, faintest: float, on_progress: OnProgress) -> np.ndarray:
    """[N] which were removed with a thing. That empties a neighbourhood, where a filter only thins it out.

    Those below the `faintest` that is left may have fallen to a filter on opacity, now or before an earlier
    retraining. Like haze, they have no say. Then whatever was removed beside a thing joins it, which takes in its
    faint parts and its edges.
    """
    has_say = is_left | (splats.opacities >= np.clip(faintest, _HAZE, _SOLID))
    places, weights, remains = splats.places[has_say], splats.opacities[has_say], is_left[has_say]
    is_emptied, is_thing = np.zeros(len(places), bool), np.zeros(len(splats), bool)
    meter = Meter(on_progress, 2)
    for near in _neighbourhoods(places, places[~remains], meter.part(1)):
        is_emptied[near[(weights[near] * remains[near]).sum(1) <= _EMPTIED * weights[near].sum(1)]] = True
    is_thing[has_say] = is_emptied = is_emptied & ~remains
    if is_emptied.any() and (others := ~is_left & ~is_thing).any():
        is_beside = [is_emptied[near].any(1) for near in _neighbourhoods(places, splats.places[others], meter.part(1))]
        is_thing[others] = np.concatenate(is_beside)
    return is_thing


def _neighbourhoods(
    places: np.ndarray, centres: np.ndarray, on_progress: OnProgress = lambda done: None
) -> Iterator[np.ndarray]:
    """[B, K] the rows of the places that are nearest to each centre, a batch at a time."""
    if len(centres):
        tree, ranks = KDTree(places), range(1, min(_NEIGHBOURS, len(places)) + 1)
        yield from (tree.query(batch, ranks, workers=-1)[1] for batch in _batches(centres, on_progress))


def _nearest(places: np.ndarray, queries: np.ndarray, on_progress: OnProgress) -> tuple[np.ndarray, np.ndarray]:
    """[Q] distances, which may be a little short and are infinite if there are no places, and [Q] rows."""
    tree, batches = KDTree(places), _batches(queries, on_progress)
    distances, rows = zip(*(tree.query(batch, eps=_SLACK, workers=-1) for batch in batches), strict=True)
    return np.concatenate(distances) / (1 + _SLACK), np.concatenate(rows)


def _batches(places: np.ndarray, on_progress: OnProgress) -> Iterator[np.ndarray]:
    """Between them, a cancel is heard."""
    count = len(places) // BATCH + 1
    return counted(np.array_split(places, count), count, on_progress)


def _marked(rows: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(rows, minlength=count) > 0
