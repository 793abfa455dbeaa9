import multiprocessing
import os
import socket
import subprocess
import sys
import threading

import dask.array as da
import distributed
import numpy as np
import pytest

from quadlift.compression import compress, tiles
from quadlift.data import Dataset
from quadlift.errors import DataError, FitError, OptionError
from quadlift.fitting import fit
from quadlift.work import Work, cluster

TIMES = np.linspace(0, 9, 300)
STATES = np.sin(np.linspace(0, 5, 400) - TIMES[:, None]) ** 3


@pytest.fixture(scope="module")
def address():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    with distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as local:
        yield local.scheduler_address


def compressed(states, scheduler=None):
    with Work(scheduler, checkpoint=False) as work:
        return compress(Dataset(states, TIMES), work)


def test_jobs_run_on_the_named_or_the_active_cluster(address):
    def process(item):
        return item, os.getpid()

    with Work(address) as work:
        named = work.map(process, range(8), "Asking")
    with distributed.Client(address) as client:
        with Work() as work:
            active = work.map(process, range(8), "Asking")
        workers = set(client.run(os.getpid).values())
    for results in (named, active):
        assert [item for item, _ in results] == list(range(8))
        assert {pid for _, pid in results} <= workers
    with Work() as work:
        assert work.map(process, [0], "Asking") == [(0, os.getpid())]


def test_a_pass_survives_the_loss_of_a_worker(address, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_CELLS", 10_000)
    here, mark = os.getpid(), tmp_path / "lost"

    def fatal_once(block, block_id=None):
        if block_id == (1, 2) and os.getpid() != here and not mark.exists():
            mark.touch()
            os._exit(1)
        return block

    lazy = da.from_array(STATES, (150, 100)).map_blocks(fatal_once, meta=STATES[:0])
    expected = compressed(lazy)
    result = compressed(lazy, address)
    assert mark.exists()
    assert result.key == expected.key
    np.testing.assert_allclose(result.scaling.undo(result.coefficients[0] @ result.modes), STATES, atol=1e-9)


def test_a_refusal_on_a_worker_reaches_the_user(address):
    bad = STATES.copy()
    bad[250, 3] = np.nan
    with pytest.raises(DataError, match="row 250"):
        compressed(da.from_array(bad, 100), address)


def test_data_that_cannot_travel_is_read_here(address, tmp_path):
    import h5py

    with distributed.Client(address), h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = STATES
        for states in (file["x"], da.from_array(STATES, 150).persist()):
            assert len(compressed(states).modes) == 4


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(OptionError, match="Cannot reach"):
            Work(f"tcp://127.0.0.1:{reserved.getsockname()[1]}").__enter__()


def test_a_fit_on_the_cluster_gives_the_local_model(address):
    data = Dataset(da.from_array(np.sin(np.linspace(0, 5, 400) - TIMES[:, None]), (100, 200)), TIMES)
    remote, local = (
        fit(data, 2, training="opinf", scheduler=name, checkpoint=False) for name in (address, None)
    )
    np.testing.assert_allclose(remote.operators().A, local.operators().A, atol=1e-9)
    np.testing.assert_allclose(abs(np.linalg.eigvals(remote.operators().A)), 1, atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_its_parents_client_alone(address):
    def child():
        with Work(checkpoint=False) as work:
            assert work.map(abs, [-1], "Asking") == [1]

    with distributed.Client(address):
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_lost_scheduler_is_a_fit_error(moment, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    script = (
        "import distributed, time\n"
        "local = distributed.LocalCluster(n_workers=0, host='127.0.0.1', dashboard_address=None,"
        " processes=False, protocol='tcp://')\n"
        "print(local.scheduler_address, flush=True)\n"
        "time.sleep(300)\n"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as scheduler:
        try:
            address = scheduler.stdout.readline().strip()
            with pytest.raises(FitError, match="scheduler was lost"), Work(address, checkpoint=False) as work:
                if moment == "before":
                    scheduler.kill()
                    scheduler.wait()
                    assert work.cluster_threads
                threading.Timer(0.3, scheduler.kill).start()
                work.map(abs, [1, 2], "Waiting for a worker")
        finally:
            scheduler.kill()
