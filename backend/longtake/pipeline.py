"""One job from its input to its published results, skipping the stages that are already finished."""

import time
from contextlib import closing
from dataclasses import asdict, replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from longtake import disk, repair
from longtake.forecast import Forecast, expected_seconds
from longtake.job.events import (
    Event,
    JobFinished,
    JobStarted,
    Listener,
    Notice,
    Progress,
    StageFinished,
    StageStarted,
    duration,
    print_json,
)
from longtake.job.folder import Job
from longtake.job.ledger import Ledger, Outcome
from longtake.job.recipe import Recipe, recipe_for
from longtake.job.settings import STAGES, Settings
from longtake.job.task import Facts, Task
from longtake.locking import working_in
from longtake.loger.checkpoint import find_checkpoint, fingerprint, required_checkpoint
from longtake.report.summary import publish_report
from longtake.training import train
from longtake.video.inputs import Input
from longtake.worker import DEVICE_CHECK, NETWORK, REHEARSAL, Runner, Workers


def reconstruct(
    input: Path,
    output: Path,
    settings: Settings,
    emit: Listener = lambda event: None,
    recipe: Recipe | None = None,
    runner: Runner | None = None,
    preview: bool = False,
) -> Job:
    """Raises LongtakeError, with a sentence for the user, when it cannot. An experiment may bring its own `recipe`."""
    footage, job = Input.at(input), Job(output.absolute())
    job.check_usable()
    repair.check_records(job)
    run = _Run(footage, job, settings, recipe or recipe_for(settings), emit, runner or Workers())
    run.preview = preview
    if not job.is_current("frames", run.keys["frames"]):
        from longtake.video.images import fitted  # slow to import, and a solved job needs no decoder
        from longtake.video.stretch import Stretch

        source = Stretch(footage, run.recipe.frames)  # refuse a bad file before anything is written
        size = fitted(source.size, run.recipe.frames.long_side)
        disk.check_before(job, run.stages, run.recipe, size, source.expected_frames, source.frame_rate)
    run.check_checkpoint()
    with working_in(job), closing(run.workers):
        emit(JobStarted(str(input), str(output)))
        job.describe(input, settings)
        run.repair()
        run.all_stages()
    emit(JobFinished(str(input), str(output)))
    return job


class _Run:
    def __init__(
        self, footage: Input, job: Job, settings: Settings, recipe: Recipe, emit: Listener, workers: Runner
    ) -> None:
        self.input, self.job, self.settings, self.recipe, self.emit = footage.path, job, settings, recipe, emit
        self.is_solved, self.workers, self.forecast = footage.model is not None, workers, Forecast()
        self.checkpoint: Path | None = None
        self.preview = False
        self.trainer = settings.device  # settled once the keyframes are known
        self.stages = STAGES[: STAGES.index(settings.until) + 1]
        self.keys: dict[str, Any] = asdict(self.recipe)
        del self.keys["train"]["checkpoint_seconds"]  # which changes no result
        self.keys["frames"]["input"] = footage.fingerprint()
        if settings.masks:
            self.keys["frames"]["masks"] = Input.of_images(Path(settings.masks)).fingerprint()
        self.keys["geometry"]["loger"]["checkpoint"] = self._checkpoint_key()

    def _checkpoint_key(self) -> str:
        """A chosen file counts by its content; where it is absent, as the one that the job was solved with."""
        chosen, record = self.recipe.geometry.loger.checkpoint, self.job.finished().get("geometry")
        if chosen and Path(chosen).is_file():
            return fingerprint(Path(chosen))
        return (chosen and record and record.key["loger"]["checkpoint"]) or chosen

    def check_checkpoint(self) -> None:
        """Find it if geometry may use it. A job that was solved on another machine needs none."""
        geometry = self.recipe.geometry
        if "geometry" not in self.stages or self.is_solved or geometry.engine == "sfm":
            return
        if not all(self.job.is_current(stage, self.keys[stage]) for stage in ("frames", "geometry")):
            find = required_checkpoint if geometry.engine == "loger" else find_checkpoint
            self.checkpoint = find(geometry.loger.checkpoint)

    def repair(self) -> None:
        repair.restore_results(self.job, self._tell)
        to_run = dropwhile(lambda stage: self.job.is_current(stage, self.keys[stage]), self.stages)
        repair.forget_damaged(self.job, list(to_run), self._tell)
        self.check_checkpoint()  # geometry may now have to run

    def all_stages(self) -> None:
        for position, stage in enumerate(self.stages):
            if self.job.is_current(stage, self.keys[stage]):
                self.emit(StageFinished(stage, 0.0, skipped=True))
                continue
            self.workers.expect(self.stages[position:])
            if position and not self.forecast.expected:
                self._plan(self.stages[position:])
            self._run(stage)
            if self.job.is_stopping():
                break
        self.job.set_stopping(False)
        if not self.job.is_current(self.stages[-1], self.keys[self.stages[-1]]):
            self._tell("Stopped, and kept what there was; the same command goes on from here.")
        self._publish()

    def _plan(self, stages: tuple[str, ...]) -> None:
        """With the keyframes known, settle the device and say how long the rest will take."""
        disk.check_after_frames(self.job, stages, self.recipe, self._tell)
        if "train" in stages:
            self.trainer = self._in_worker(DEVICE_CHECK)[0]["device"]
        facts, device = self.job.facts(), self.trainer
        if self.checkpoint and (self.recipe.geometry.engine == "loger" or device != "cpu"):
            stages = (NETWORK, *stages)
        self.forecast.expected = {stage: expected_seconds(stage, self.recipe, facts, device) for stage in stages}
        if "train" in stages and device == "cpu" and self.settings.preset != "draft":
            wait = duration(sum(self.forecast.expected.values()))
            self._tell(f"Without a GPU this will take about {wait}; the draft preset is much quicker.")

    def _run(self, stage: str) -> None:
        self.emit(StageStarted(stage))
        began = time.monotonic()
        self.job.begin(stage)
        try:
            facts, warnings = {"geometry": self._geometry, "train": self._train}.get(stage, self._in_worker)(stage)
        except BaseException:
            self.workers.close()  # or it would go on writing
            self.job.discard(stage)
            raise
        seconds = round(time.monotonic() - began, 2)
        self.job.commit(
            stage, self.keys[stage] | ({"stopped": True} if facts.get("stopped") else {}), seconds, facts, warnings
        )
        if stage == "train" and not facts["stopped"]:
            Ledger(self.job).close()
        self.forecast.expected.pop(stage, None)
        self._publish()
        self.emit(StageFinished(stage, seconds, skipped=False))

    def _train(self, stage: str) -> Outcome:
        if Ledger(self.job).open(self.keys[stage], self._tell):
            self._tell("Training goes on from where it was left.")
        facts, warnings = train(self._task(stage, self.recipe, self.trainer), self.workers, self._relay)
        return facts, warnings + ["Training was stopped before its end."] * facts["stopped"]

    def _geometry(self, stage: str) -> Outcome:
        """Settle the engine, then run it. LoGeR's own worker has the last word on `auto`, as it can see the GPU."""
        choice, warnings = self._in_worker(NETWORK) if self.checkpoint else (self._engine_without_network(), [])
        self.forecast.expected.pop(NETWORK, None)
        if "train" in self.stages and self.trainer == "cuda" and self.recipe.train.rasteriser == "triton":
            self.workers.expect([*self.stages[self.stages.index(stage) :], REHEARSAL])
        recipe = replace(self.recipe, geometry=replace(self.recipe.geometry, engine=choice["engine"]))
        facts, later_warnings = self._in_worker(stage, recipe)
        return choice | facts, warnings + later_warnings

    def _engine_without_network(self) -> Facts:
        if self.is_solved:
            return {"engine": "colmap", "engine_reason": "The input is a COLMAP data set, with cameras and points."}
        cause = "it was chosen" if self.recipe.geometry.engine == "sfm" else "there is no LoGeR checkpoint"
        return {"engine": "sfm", "engine_reason": f"Structure from motion ran, since {cause}."}

    def _publish(self) -> None:
        self.job.publish()
        publish_report(self.job, self.input.resolve().name)

    def _in_worker(self, stage: str, recipe: Recipe | None = None) -> Outcome:
        return self.workers.run(self._task(stage, recipe or self.recipe, self.settings.device), self._relay)

    def _task(self, stage: str, recipe: Recipe, device: str) -> Task:
        return Task(stage, self.input, self.job, recipe, device, print_json, preview=self.preview)

    def _tell(self, message: str) -> None:
        self.emit(Notice(message))

    def _relay(self, event: Event) -> None:
        if isinstance(event, Progress):
            event = replace(self.forecast.of_job(event), stage="geometry" if event.stage == NETWORK else event.stage)
        self.emit(event)
