"""A real Dask cluster of two worker processes on loopback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flows.config import Config
from flows.config.scan import ScanSettings
from flows.fleet.scan.stage import scan_logs
from flows.runtime.cluster import map_on_cluster
from flows.study.ingest import find_study, ingest_study
from signals.errors import InputError, StorageError
from signals.logs.settings import LogSettings
from tests.s3_server import build_environment

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers start from the command line, in a directory with another `flows` package."""
    directory = tmp_path_factory.mktemp("workers")
    (directory / "flows").mkdir()
    (directory / "flows" / "__init__.py").write_text("raise ImportError('shadowed')")
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **addresses) as scheduler:
        command = [Path(sys.executable).with_name("dask"), "worker", scheduler.scheduler_address]
        options = ["--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
        options += ["--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen(command + options, cwd=directory) for _ in range(2)]
        try:
            scheduler.wait_for_workers(2, timeout=120)
            yield scheduler
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_ingests_the_same_store(cluster, small_study, small_store):
    config = Config(cluster=cluster.scheduler_address)
    store = ingest_study(find_study([small_study.trips], small_study.events, config), config)
    np.testing.assert_equal(vars(store.windows), vars(small_store.windows))


def test_workers_read_a_bucket_with_their_own_credentials(
    cluster, bucket, small_study, small_model, tmp_path
):
    for path in sorted(small_study.trips.glob("**/*.csv"))[:8]:
        bucket.put(path.name, path.read_bytes())
    environment, settings = (
        build_environment(bucket.proxy.endpoint),
        ScanSettings(model=small_model, top=5),
    )

    def scan_bucket(name, address=None):
        out = tmp_path / name
        return scan_logs([bucket.url], out, settings, LogSettings(), cluster=address, report=False)

    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(lambda: os.environ.update(environment, AWS_SECRET_ACCESS_KEY="expired"))
        with pytest.raises(StorageError, match="credentials are expired"):
            scan_bucket("cluster", cluster.scheduler_address)
        client.run(lambda: os.environ.update(environment))
    detections = scan_bucket("cluster", cluster.scheduler_address).detections
    assert len(detections) >= 5
    assert detections.equals(scan_bucket("local").detections)


def test_a_cluster_finds_the_same_detections_though_a_worker_is_killed(
    cluster, small_study, small_model, tmp_path
):
    class DieOnThirdBatch(distributed.WorkerPlugin):
        batches = 0

        def transition(self, key, start, finish, **_):
            self.batches += finish == "executing"
            if self.batches == 3:
                os.kill(os.getpid(), signal.SIGKILL)

    def scan_detections(name, address=None):
        settings, out = ScanSettings(model=small_model, top=40), tmp_path / name
        scan_logs([small_study.trips], out, settings, LogSettings(), cluster=address)
        return pl.read_csv(out / "detections.csv")

    def install_plugin(dask_worker):
        dask_worker.plugins["kill"] = DieOnThirdBatch()

    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(install_plugin, workers=list(client.nthreads())[:1])
        distributed_result = scan_detections("cluster", cluster.scheduler_address)
        assert len(client.nthreads()) == 1
    # The batches differ, and float32 rounding depends on the batch.
    assert_frame_equal(distributed_result, scan_detections("local"), abs_tol=1e-5, rel_tol=0)
    assert len(distributed_result) > 10


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("flows.runtime.cluster.CONNECT_TIMEOUT_S", 0.2)
    with distributed.LocalCluster(
        0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as scheduler:
        address = scheduler.scheduler_address
    with pytest.raises(InputError, match=address):
        list(map_on_cluster(address, print, []))
