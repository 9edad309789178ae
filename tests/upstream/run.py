"""Runs another project's pytest files on Ingot, and counts how many of those that pass on XLA's CPU platform pass.

    run.py FOLDER_OR_FILE... [--jobs N] [--seconds LIMIT_FOR_ONE_TEST] [--least SHARE] [--log FOLDER]

A test that crashes or hangs costs only itself: its file is started again after it. Only what fails is also run on XLA.
This file is also the pytest plugin that records each test.
"""

import argparse
import collections
import concurrent.futures
import faulthandler
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def outcomes(log):
    """The last word on each test. One that only started has crashed or hung."""
    return {test: (outcome, why) for test, outcome, why in map(json.loads, log.read_text().splitlines())}


def record(test, outcome, why=""):
    with open(os.environ["UPSTREAM_LOG"], "a") as log:
        print(json.dumps([test, outcome, why]), file=log)


def pytest_configure():
    """JAX's tests choose what to run by the platform's name."""
    import jax._src.test_util

    jax.config.update("jax_test_dut", "cpu")


def pytest_collection_modifyitems(items):
    done = outcomes(Path(os.environ["UPSTREAM_LOG"]))
    wanted = os.environ.get("UPSTREAM_ONLY") and set(Path(os.environ["UPSTREAM_ONLY"]).read_text().splitlines())
    items[:] = [item for item in items if item.nodeid not in done and (not wanted or item.nodeid in wanted)]


def pytest_collectreport(report):
    if report.failed:
        record(report.nodeid, "not collected", str(report.longrepr)[-300:])


def pytest_runtest_logstart(nodeid):
    record(nodeid, "crashed or hung")
    faulthandler.dump_traceback_later(float(os.environ["UPSTREAM_SECONDS"]), exit=True, file=sys.__stderr__)


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        record(report.nodeid, report.outcome, crash.message[:600] if crash else "")


def run(file, platforms, log, seconds, only=""):
    log.touch()
    environment = {"JAX_NUM_GENERATED_CASES": "1"} | os.environ
    environment |= {"JAX_PLATFORMS": platforms, "UPSTREAM_LOG": str(log), "UPSTREAM_SECONDS": str(seconds)}
    environment |= {"UPSTREAM_ONLY": str(only), "PYTHONPATH": f"{HERE}:{os.environ.get('PYTHONPATH', '')}"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "run", "-p", "no:cacheprovider", file.name]
    while True:
        before = len(outcomes(log))
        subprocess.run(command, cwd=file.parent, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
        found = outcomes(log)
        if len(found) == before or list(found.values())[-1][0] != "crashed or hung":
            return found


def compare(file, folder, seconds):
    stem = folder / f"{file.parent.name}.{file.stem}"
    ours = run(file, "ingot,cpu", Path(f"{stem}.ingot"), seconds)
    bad = {test: result for test, result in ours.items() if result[0] in ("failed", "crashed or hung")}
    Path(f"{stem}.failed").write_text("\n".join(bad))
    theirs = run(file, "cpu", Path(f"{stem}.cpu"), seconds, f"{stem}.failed") if bad else {}
    counts = collections.Counter(outcome for test, (outcome, _) in ours.items() if test not in bad)
    for test, (outcome, why) in bad.items():
        is_ours = theirs.get(test, ("",))[0] == "passed" or outcome != "failed"
        counts[outcome if is_ours else "not passing on XLA either"] += 1
        if is_ours:
            print(f"{outcome.upper()} {test}: {' '.join(why.split())[:300]}", flush=True)
    print(f"{file.name}: {dict(counts)}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--least", type=float, default=0.99)
    parser.add_argument("--log", type=Path, help="keeps the outcomes, and goes on from those already there")
    options = parser.parse_args()
    files = [
        file.resolve()
        for path in options.paths
        for file in ([path] if path.is_file() else sorted({*path.glob("*_test.py"), *path.glob("test_*.py")}))
    ]
    with tempfile.TemporaryDirectory() as scratch, concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        folder = (options.log or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        total = sum(pool.map(lambda file: compare(file, folder, options.seconds), files), collections.Counter())
    share = total["passed"] / max(total["passed"] + total["failed"] + total["crashed or hung"], 1)
    print(f"{dict(total)}\n{share:.2%} of those that pass on XLA pass")
    return share < options.least or total["crashed or hung"] > 0


if __name__ == "__main__":
    sys.exit(main())
