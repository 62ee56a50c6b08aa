"""One job from its input to its published results, skipping the stages that are already finished."""

import json
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from longtake.forecast import Forecast, expected_seconds
from longtake.job.errors import InputError, LongtakeError
from longtake.job.events import (
    Failed,
    Found,
    JobFinished,
    JobStarted,
    Listener,
    Notice,
    Progress,
    StageFinished,
    StageStarted,
    duration,
)
from longtake.job.folder import LOCK, Job, write_text
from longtake.job.process import EventProcess
from longtake.job.recipe import recipe_for
from longtake.job.settings import STAGES, Settings
from longtake.job.task import Facts
from longtake.report.summary import publish_report
from longtake.video.inputs import Input
from longtake.worker import DEVICE_CHECK, ENVIRONMENT


def reconstruct(input: Path, output: Path, settings: Settings, emit: Listener = lambda event: None) -> Job:
    """Raises LongtakeError, with a sentence for the user, when it cannot."""
    if settings.geometry == "loger":
        raise InputError("This version does not include the LoGeR engine; use --geometry sfm or auto.")
    footage, job = Input.at(input), Job(output)
    job.check_usable()
    run = _Run(footage, job, settings, emit)
    if not job.is_current("frames", run.keys["frames"]):
        from longtake.video.sources import open_source  # slow to import, and a solved job needs no decoder

        open_source(footage)  # refuse a bad file before anything is written
    try:
        output.mkdir(parents=True, exist_ok=True)
        lock = FileLock(output / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another Longtake is working in '{output}'.") from None
    except OSError as error:
        raise InputError(f"The job cannot be written to '{output}': {error.strerror}.") from None
    with lock:
        emit(JobStarted(str(input), str(output)))
        job.describe(input.resolve().name, settings)
        run.all_stages()
    emit(JobFinished(str(input), str(output)))
    return job


class _Run:
    def __init__(self, footage: Input, job: Job, settings: Settings, emit: Listener) -> None:
        self.input, self.job, self.settings, self.emit = footage.path, job, settings, emit
        self.recipe = recipe_for(settings)
        self.stages = STAGES[: STAGES.index(settings.until) + 1]
        self.keys: dict[str, Any] = asdict(self.recipe)
        self.keys["frames"]["input"] = footage.fingerprint()
        self.forecast = Forecast()

    def all_stages(self) -> None:
        for position, stage in enumerate(self.stages):
            if self.job.is_current(stage, self.keys[stage]):
                self.emit(StageFinished(stage, 0.0, skipped=True))
                continue
            if position and not self.forecast.expected:
                self._plan(self.stages[position:])
            self._run(stage)
        self._publish()

    def _plan(self, stages: tuple[str, ...]) -> None:
        """With the keyframes known, settle the device and say how long the rest will take."""
        if "train" in stages:
            self.settings = replace(self.settings, device=self._in_worker(DEVICE_CHECK)[0]["device"])
        facts, device = self.job.facts(), self.settings.device
        self.forecast.expected = {stage: expected_seconds(stage, self.recipe, facts, device) for stage in stages}
        if "train" in stages and device == "cpu" and self.settings.preset != "draft":
            wait = duration(sum(self.forecast.expected.values()))
            self.emit(Notice(f"Without a GPU this will take about {wait}; the draft preset is much quicker."))

    def _run(self, stage: str) -> None:
        self.emit(StageStarted(stage))
        began = time.monotonic()
        self.job.begin(stage)
        try:
            facts, warnings = self._in_worker(stage)
        except BaseException:
            self.job.discard(stage)
            raise
        seconds = round(time.monotonic() - began, 2)
        self.job.commit(stage, self.keys[stage], seconds, facts, warnings)
        self.forecast.expected.pop(stage, None)
        self._publish()
        self.emit(StageFinished(stage, seconds, skipped=False))

    def _publish(self) -> None:
        self.job.publish()
        publish_report(self.job, self.input.resolve().name)

    def _in_worker(self, stage: str) -> tuple[Facts, list[str]]:
        """What the stage found, and its warnings."""
        request = [stage, str(self.input), str(self.job.root), asdict(self.settings)]
        worker = EventProcess(sys.executable, "longtake.worker", json.dumps(request), **ENVIRONMENT)
        facts, progress, warnings = None, None, []
        try:
            while worker.exit_code is None:
                for event in worker.poll(wait=1.0):
                    match event:
                        case Progress():
                            progress = event
                        case Notice(message):
                            warnings.append(message)
                            self.emit(event)
                        case Found():
                            facts = event.facts
                        case Failed():
                            raise event.as_error()
                if progress:
                    self.emit(self.forecast.of_job(progress))
        finally:
            worker.kill()
        if facts is None:
            log = self.job.root / "failure.log"
            write_text(log, "\n".join(worker.output))
            raise LongtakeError(f"The {stage} stage stopped: {worker.last_words()} (details are in '{log}').")
        return facts, warnings
