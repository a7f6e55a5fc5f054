"""How many CPUs this process has been given."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def usable_cpus() -> int:
    """The least of the affinity mask, a container's quota and ``OMP_NUM_THREADS``."""
    has_mask = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_mask else os.cpu_count() or 1, *cpu_quotas()]
    # joblib, Dask and batch systems set it for their workers. A list is for nested levels.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        limits.append(int(outermost))
    return min(limits)


@cache
def cpu_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """Those of the process's control group and of all above it, in CPUs, rounded up."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return ()
    quotas = []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            mount, names = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            with suppress(OSError, ValueError):  # not visible from here, or "max"
                text = " ".join((mount / folder / name).read_text() for name in names)
                time, period = map(int, text.split())
                if time > 0:
                    quotas.append(math.ceil(time / period))
    return tuple(quotas)
