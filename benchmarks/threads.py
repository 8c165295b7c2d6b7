"""Whether two jobs at once slow each other down: python -m benchmarks.threads [JOB ...].

Each job runs in a new process, first alone and then as two copies at once. Only the call is timed, after a smaller one
has loaded the libraries, and the copies start it together. Thread pools that spin while they wait show as a ratio far
above 1. Use an otherwise idle machine with two cores, or `taskset -c 0,1` on a larger one.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

import psutil
from tabulate import tabulate

import dre_bench

MOST_RATIO = 1.5
ROWS, COLUMNS = 2000, 10
JOBS = {
    "weights": lambda samples: dre_bench.weights(*samples),
    "check": lambda samples: dre_bench.check("auto"),  # which draws its own samples
    "fit": lambda samples: dre_bench.make_method("auto").fit(*samples),
}


def cpu_seconds() -> float:
    """Return the CPU time of all this process's threads, and of any process that it has started."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in [own, *own.children(recursive=True)])


def run_copy(job: str) -> None:
    """Get ready, wait for a line on standard input, and then print the job's CPU and wall seconds."""
    samples = dre_bench.make_dataset("gaussian_shift", dim=COLUMNS, rows=ROWS).draw(seed=0, trial=0).train
    JOBS["fit" if job == "check" else job]([side[:100] for side in samples])
    print("ready", flush=True)
    input()
    cpu, wall = cpu_seconds(), time.perf_counter()
    JOBS[job](samples)
    print(cpu_seconds() - cpu, time.perf_counter() - wall)


def measure(job: str, copies: int) -> tuple[float, float]:
    """Return the mean CPU and wall seconds of copies that run at once."""
    # A limit in the environment would hide what the package does without one.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    command = [sys.executable, "-m", "benchmarks.threads", "--copy", job]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, env=environment, **pipes) for _ in range(copies)]
    if not all(process.stdout.readline() for process in processes):
        sys.exit(f"{job} failed to start.")
    for process in processes:
        print(file=process.stdin, flush=True)
    outputs = [process.communicate()[0].split() for process in processes]
    if any(process.returncode for process in processes):
        sys.exit(f"{job} failed.")
    cpu, wall = (statistics.mean(map(float, seconds)) for seconds in zip(*outputs, strict=True))
    return cpu, wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", default=list(JOBS), help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many measurements is shown")
    parser.add_argument("--copy", choices=JOBS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.copy:
        return run_copy(options.copy)
    if options.repeats < 1 or set(options.jobs) - JOBS.keys():
        parser.error(f"the jobs are {', '.join(JOBS)}, and --repeats is at least 1")
    rows = []
    for job in options.jobs:
        print(f"Timing {job}", file=sys.stderr, flush=True)
        repeats = [(*measure(job, 1), *measure(job, 2)) for _ in range(options.repeats)]
        alone, alone_wall, together, together_wall = map(statistics.median, zip(*repeats, strict=True))
        rows.append([job, alone, together, together / alone, alone_wall, together_wall])
    headers = ["job", "CPU s, alone", "CPU s, each of two", "ratio", "wall s, alone", "wall s, two"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))
    if slow := [job for job, _, _, ratio, *_ in rows if ratio >= MOST_RATIO]:
        sys.exit(f"The ratio is {MOST_RATIO} or more for {', '.join(slow)}.")
    return None


if __name__ == "__main__":
    main()
