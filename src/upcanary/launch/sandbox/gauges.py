"""How much of the machine one sandbox may take. Three run side by side, so none gets more than a quarter."""

import os
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from upcanary.launch.bounds import DiskGauge, Gauge
from upcanary.model.effects import Effects
from upcanary.support.amounts import in_mib
from upcanary.support.limits import MIB

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

MOST_PROCESSES = 512
MOST_THREADS = 4096
MOST_MEMORY_BYTES = 4096 * MIB
MOST_WRITTEN_BYTES = 4096 * MIB
MOST_FILES = 200_000
MOST_NOTED_BYTES = 512 * MIB  # of upcanary's own memory, for the files and programs of one run
_SHARE = 1 / 4
_OWN_MEMORY = "RssAnon|RssShmem|VmSwap"
_OVERHEAD = 300  # about what Python needs for one small item


def gauges(root: int, scratch: Path) -> list[Gauge]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return [
        partial(_excess_of_processes, f"/proc/self/fd/{root}/proc", min(MOST_MEMORY_BYTES, int(_SHARE * memory))),
        DiskGauge(scratch, _SHARE, MOST_FILES, MOST_WRITTEN_BYTES),
    ]


def bytes_noted(effects: Effects) -> int:
    """The stub bounds its requests and hosts by itself."""
    files = sum(_OVERHEAD + len(each.path) + len(each.content) for each in effects.files)
    return files + sum(_OVERHEAD + sum(map(len, each)) for each in effects.programs)


def _excess_of_processes(proc: str, most_memory: int) -> str:
    processes = [f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit() and name != "1"]  # the first is ours
    if len(processes) > MOST_PROCESSES:
        return f"ran more than {MOST_PROCESSES:,} processes at once"
    statuses = [_read(f"{each}/status") for each in processes]
    if sum(_total(each, "Threads") for each in statuses) > MOST_THREADS:
        return f"ran more than {MOST_THREADS:,} threads at once"
    if sum(_total(each, _OWN_MEMORY) for each in statuses) * 1024 <= most_memory:
        return ""
    # Twice, since the shares shift while forks start or end.
    is_too_much = all(sum(map(_share_of_memory, processes)) > most_memory for _ in range(2))
    return f"took more than {in_mib(most_memory)} of memory" * is_too_much


def _share_of_memory(process: str) -> int:
    """Slower to count, but it splits the pages that forks have in common."""
    share = _total(_read(f"{process}/smaps_rollup"), "Pss_Anon|Pss_Shmem|SwapPss")
    return 1024 * (share or _total(_read(f"{process}/status"), _OWN_MEMORY))


def _read(path: str) -> str:
    with suppress(OSError), open(path, encoding="latin-1") as file:  # the process may have ended
        return file.read()
    return ""


def _total(status: str, fields: str) -> int:
    return sum(map(int, re.findall(rf"\n(?:{fields}):\s+(\d+)", status)))
