import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from quadlift.errors import FileError
from quadlift.work import Work, checkpoints, report, saving, threads


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


class Squares:
    def __init__(self):
        self.seen = []

    def compute(self, item) -> np.ndarray:
        self.seen.append(item)
        return np.array([item**2])


def interrupted(squares, key="k", **options):
    with pytest.raises(KeyboardInterrupt), Work(**options) as work:
        work.map(squares.compute, range(3), "Squaring", key)
        raise KeyboardInterrupt


def test_results_keep_their_order():
    def slow_first(item):
        time.sleep(0.05 * (item == 0))
        return item

    with Work() as work:
        assert work.map(slow_first, range(5), "Counting") == [0, 1, 2, 3, 4]
        assert list(work.stream([lambda: slow_first(0), lambda: 1], "Counting")) == [0, 1]
        assert work.map(slow_first, [], "Counting") == []


def test_jobs_have_one_blas_thread_and_the_setting_is_restored():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = threads()
    with Work() as work:
        assert all(seen <= {1} for seen in work.map(threads, range(2), "Looking"))
    assert threads() == before


def test_a_failure_is_raised_as_it_is():
    with pytest.raises(ZeroDivisionError), Work() as work:
        work.map(lambda item: 1 / item, [1, 0, 2], "Dividing")


def test_ctrl_c_ends_running_jobs_and_starts_no_more():
    started, ended = [], threading.Event()

    def endless(item):
        started.append(item)
        try:
            if item == 0:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            while True:
                report(0.5)
                time.sleep(0.01)
        finally:
            ended.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), Work() as work:
            work.map(endless, range(5000), "Waiting")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert ended.wait(30)
    assert len(started) <= os.cpu_count()


def test_interrupted_work_resumes_and_then_leaves_nothing(tmp_path):
    squares = Squares()
    interrupted(squares, checkpoint=tmp_path)
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    (tmp_path / "notes.txt").write_text("the user's own")
    with Work(checkpoint=tmp_path) as work:
        assert np.concatenate(work.map(squares.compute, range(3), "Squaring", "k")).tolist() == [0, 1, 4]
    assert len(squares.seen) == 3 + 1
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_another_key_starts_afresh(tmp_path):
    squares = Squares()
    interrupted(squares, "one", checkpoint=tmp_path)
    interrupted(squares, "other", checkpoint=tmp_path)
    assert len(squares.seen) == 6


def test_by_default_only_slow_work_is_kept_and_in_private(cache, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORTH_SECONDS", np.inf)
    interrupted(Squares())
    monkeypatch.setattr(checkpoints, "_WORTH_SECONDS", 0)
    interrupted(Squares(), checkpoint=False)
    assert not cache.exists()
    interrupted(Squares())
    assert len(list(cache.iterdir())) == 3
    assert cache.stat().st_mode & 0o077 == 0


def test_abandoned_checkpoints_expire(cache):
    cache.mkdir()
    for name, age in [("old", 30 * 86400), ("new", 60)]:
        (cache / name).touch()
        os.utime(cache / name, (time.time() - age,) * 2)
    with Work():
        pass
    assert [path.name for path in cache.iterdir()] == ["new"]


def test_an_unusable_folder_is_refused_if_named_and_survived_if_not(cache, monkeypatch):
    cache.touch()
    with pytest.raises(FileError, match="checkpoints"):
        Work(checkpoint=cache)
    monkeypatch.setattr(checkpoints, "_WORTH_SECONDS", 0)
    with pytest.warns(UserWarning, match="cannot resume"), Work() as work:
        assert work.remember("k", Squares().compute, 3) == 9


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_progress_goes_to_standard_error_as_plain_text(capsys, progress, shown):
    with Work(progress=progress) as work, work.task("Fitting [/bold]", 2) as advance:
        advance()
    out, err = capsys.readouterr()
    assert (out, "Fitting [/bold]" in err) == ("", shown)


@pytest.mark.parametrize("ending", ["saved", "dropped", "failed to save"])
def test_checkpoints_stay_for_a_result_until_it_is_saved(ending, tmp_path, monkeypatch):
    monkeypatch.delattr("sys.last_value", raising=False)
    with Work(checkpoint=tmp_path) as work:
        work.map(Squares().compute, range(3), "Squaring", "k")
        result = work.until_saved(Squares())
    assert len(os.listdir(tmp_path)) == 3
    if ending == "saved":
        with saving(result):
            pass
        assert not os.listdir(tmp_path)
    if ending == "failed to save":
        with suppress(OSError), saving(result):
            raise OSError
    del result
    assert len(os.listdir(tmp_path)) == (3 if ending == "failed to save" else 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_while_the_lock_is_held_can_work():
    process = multiprocessing.get_context("fork").Process(target=Work().map, args=(abs, [1], ""), daemon=True)
    with threads._blas_lock:
        process.start()
    process.join(60)
    assert process.exitcode == 0
