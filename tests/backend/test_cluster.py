"""A real Ray cluster of two nodes, on the loopback address alone."""

import json
import shutil
import subprocess
import sys

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters are for Linux")

FLAGS = ("--preset=draft", "--holdout=4", "--steps=300", "--max-splats=5000", "--device=cpu")


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it on the loopback address
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # That server asks the network which cloud it is in, even with statistics off. Nothing here needs it.
    monkeypatch.setattr(Node, "start_api_server", lambda *arguments, **options: None)
    nodes = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False}, enable_token_auth=False)
    nodes.add_node(num_cpus=1)
    yield nodes
    nodes.shutdown()


def workers_of(node):
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    return [
        each for each in raylet.children(recursive=True) if each.is_running() and "longtake.worker" in line_of(each)
    ]


def line_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_blocks_are_shared_out_and_survive_the_loss_of_a_node(cluster, data_set, tmp_path):
    line = [sys.executable, "-m", "longtake", "reconstruct", data_set, "-o", tmp_path, "--json", "--blocks=2", *FLAGS]
    (doomed,), training = cluster.worker_nodes, set()
    with subprocess.Popen([*line, f"--cluster={cluster.address}"], stdout=subprocess.PIPE, text=True) as process:
        events = map(json.loads, process.stdout)
        while len(training) < 2:
            training |= {activity for activity in [next(events).get("activity", "")] if "Training block" in activity}
        workers = workers_of(doomed)  # a process that one is just starting still looks like it
        cluster.remove_node(doomed, allow_graceful=False)
        later = list(events)

    report = json.loads((tmp_path / "report.json").read_text())
    assert process.returncode == 0, later[-1]
    assert any("A worker was lost" in each.get("message", "") for each in later)
    assert workers
    assert not any(map(line_of, workers))
    assert report["blocks"] == [2]
    assert report["holdout_psnr"] > 20


def test_a_batch_runs_on_the_cluster_and_sums_up_its_failures(longtake, cluster, data_set, tmp_path):
    inputs = [data_set, tmp_path / "gone.mp4", shutil.copytree(data_set, tmp_path / "again")]
    outcome = longtake("reconstruct", *inputs, "-o", tmp_path / "out", "--until=frames", f"--cluster={cluster.address}")

    (summary,) = outcome.of("batch_finished")
    assert (outcome.exit_code, summary["done"]) == (2, [str(inputs[0]), str(inputs[2])])
    assert "does not exist" in summary["failed"][str(inputs[1])]
    assert (tmp_path / "out" / "again" / "frames").is_dir()


def test_a_cluster_that_is_not_there_is_named(longtake, data_set, tmp_path):
    outcome = longtake("reconstruct", data_set, "-o", tmp_path / "job", "--cluster=127.0.0.1:no-port")
    assert outcome.exit_code == 2
    assert "No Ray cluster" in outcome.events[-1]["message"]
