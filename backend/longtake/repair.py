"""What a run does about damage to its job, before it relies on any of it. Finished work is never given up unasked."""

from collections.abc import Callable
from pathlib import Path

from longtake.job.errors import InputError
from longtake.job.folder import PUBLISHED, RECORD, Job, copy

# The stages whose files each one reads.
_READS = {
    "frames": (),
    "geometry": ("frames",),
    "refine": ("frames", "geometry"),
    "seed": ("frames", "refine"),
    "train": ("refine", "seed"),
}


def check_records(job: Job) -> None:
    """One that was misread would pass for other settings, and have its stage replaced."""
    for stage in _READS:
        if (path := job.folder(stage) / RECORD).exists() and not job.checksums(stage).vouch_for(path, RECORD):
            raise _beyond_repair(job, stage, path)


def restore_results(job: Job, tell: Callable[[str], None]) -> None:
    """Each is there twice, in its stage's folder and at the top, so either copy can restore the other."""
    if not (stage := next((each for each in ("train", "refine") if each in job.finished()), None)):
        return
    folder, checksums = job.folder(stage), job.checksums(stage)
    listed = checksums.files or [*job.facts().get("splat_files", ()), *(path.name for path in folder.iterdir())]
    for name in sorted(set(filter(PUBLISHED.fullmatch, listed))):
        own, published = folder / name, job.root / name
        match checksums.vouch_for(own, name), checksums.vouch_for(published, name):
            case False, False:
                raise _beyond_repair(job, stage, own)
            case False, True:
                copy(published, own)
                tell(f"'{own}' was missing or damaged, and has been restored from its copy.")
            case True, False:
                copy(own, published)


def forget_damaged(job: Job, to_run: list[str], tell: Callable[[str], None]) -> None:
    """The stages that those `to_run` would read. Damage that nothing will read is no reason to do anything again."""
    needed = {each for stage in to_run for each in _READS[stage]}
    for stage in reversed(job.finished()):
        if stage in needed and stage not in to_run and (damaged := job.first_damaged(stage)):
            tell(f"'{damaged}' is missing or damaged, so the {stage} stage runs again.")
            job.forget(stage)
            needed = set(_READS)  # as the stages after it may have to


def _beyond_repair(job: Job, stage: str, path: Path) -> InputError:
    return InputError(f"'{path}' is {'damaged' if path.exists() else 'missing'}; {job.cure(stage)}.")
