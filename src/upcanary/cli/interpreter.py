"""Keeps a server's PYTHONPATH and PYTHONHOME from deciding what upcanary imports. The server still gets both.

Any import beyond `os` and `sys` could already be the server's.
"""

import os
import sys


def ignore_servers_settings() -> None:
    if sys.flags.ignore_environment:
        return
    # A virtual environment knows its home without the variable. Windows cannot replace a running process.
    can_restart = sys.prefix != sys.base_prefix and sys.platform != "win32"
    if os.environ.get("PYTHONHOME") and sys.argv[1:2] in (["record"], ["guard"]) and can_restart:
        os.execv(sys.executable, [sys.executable, "-E", "-P", "-m", "upcanary", *sys.argv[1:]])
    folders = {os.path.abspath(folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    folders.discard(os.path.abspath(os.path.join(__file__, "../../..")))
    sys.path.sort(key=folders.__contains__)  # last, not gone: upcanary's own dependencies may be there
