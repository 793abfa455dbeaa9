"""Time and memory, each taken in a process of its own so that no import or compiled code carries over."""

import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


def fresh(function, *arguments):
    """A child starts with its parent's peak memory, so the parent must never hold data or import JAX."""
    words = (argument for argument in arguments if isinstance(argument, str | int))
    print(" ", function.__name__, *words, file=sys.stderr, flush=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_part(module, out, quick):
    """To be called through `fresh`, so that no part's imports and data count in another's memory."""
    return import_module(f"benchmarks.{module}").measure(out, quick)


def command(arguments, **environment):
    """The seconds and peak bytes of a `quadlift` command."""
    words = [sys.executable, "-m", "quadlift", *map(str, arguments)]
    print("  quadlift", arguments[0], file=sys.stderr, flush=True)
    start = time.perf_counter()
    child = subprocess.Popen(words, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, words)
    return time.perf_counter() - start, usage.ru_maxrss * _RSS_BYTES


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def warm_seconds(function):
    """The quickest of a few calls, fewer where they are slow."""
    seconds = [timed(function)[0]]
    while len(seconds) < 5 and sum(seconds) < 0.5:
        seconds.append(timed(function)[0])
    return min(seconds)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_BYTES
