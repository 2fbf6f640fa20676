"""Timing, peak memory and tables."""

import atexit
import gc
import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def data_folder():
    folder = Path(os.environ.get("SQLMINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        sys.exit("The public data sets are absent: set SQLMINE_DATA to their folder.")
    return folder


def scratch_file(name):
    """A path in a folder that is removed at exit."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return str(Path(folder, name))


def timed(work, runs=7, seconds=3.0):
    """The best time of some runs, with the garbage collector off, and the last result."""
    best, spent, result = float("inf"), 0.0, None
    for _ in range(runs):
        result = None
        gc.collect()
        gc.disable()
        started = time.perf_counter()
        result = work()
        took = time.perf_counter() - started
        gc.enable()
        best, spent = min(best, took), spent + took
        if spent > seconds:
            break
    return best, result


def _measured(work, arguments):
    result = work(*arguments)
    status = Path("/proc/self/status").read_text()
    return result, int(status.partition("VmHWM:")[2].split()[0]) / 1e6 * 1.024


def in_own_process(work, *arguments):
    """The result of a function in a fresh process, and that process's peak memory in GB (Linux only)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, arguments).result()


class Comparison:
    """Prints a Markdown table of our time, each peer's from the fastest, and the ratio to that one."""

    def __init__(self, title):
        self.ratios = []
        print(f"\n### {title}\n")
        print_row("Work", "Rows", "sqlmine", "Peers", "Ratio")
        print_row(*["---"] * 5)

    def add(self, workload, size, ours, theirs):
        self.ratios.append(min(theirs.values()) / ours)
        times = ", ".join(f"{peer} {theirs[peer]:.3f} s" for peer in sorted(theirs, key=theirs.get))
        print_row(workload, f"{size:,}", f"{ours:.3f} s", times, f"{self.ratios[-1]:.1f}×")

    def summarise(self):
        print(
            f"\nGeometric mean {statistics.geometric_mean(self.ratios):.1f}×, lowest {min(self.ratios):.1f}×."
        )


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def check_equal(workload, ours, theirs):
    if ours != theirs:
        sys.exit(f"{workload}: sqlmine gives {ours}, but the peer gives {theirs}.")
