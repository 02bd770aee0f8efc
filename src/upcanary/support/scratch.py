"""A private folder that is removed afterwards. Except on Windows, that holds even if this process is killed."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upcanary.support.files import resolved

# Waits on a pipe from this process. It tries again because a server may still be writing, and an overlay leaves
# folders that nobody may enter.
_JANITOR = 'read _; for pause in 0 1 2; do rm -rf "$0" && exit; chmod -R u+rwx "$0"; [ $pause = 0 ] || sleep 1; done'


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    if sys.platform == "win32":
        temporary = tempfile.TemporaryDirectory(prefix="upcanary-", dir=parent, ignore_cleanup_errors=True)
        try:
            yield resolved(temporary.name)
        finally:
            for pause in (0, 0.1, 1):  # a process that is being ended holds its files for a moment
                if os.path.exists(temporary.name):
                    time.sleep(pause)
                    temporary.cleanup()
        return
    folder = resolved(tempfile.mkdtemp(prefix="upcanary-", dir=parent))
    with subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        start_new_session=True,
    ) as janitor:
        try:
            yield folder
        finally:
            janitor.communicate()  # after Ctrl-C, leaving the block alone would not wait for it
