"""Runs the command line on a terminal."""

import os
import re
import subprocess
from contextlib import suppress

from harness import UPCANARY
from systems import posix_only

needs_terminal = posix_only("pseudo-terminals")


def on_terminal(project, *arguments, typed="", columns=60):
    """The exit status and all that was printed. What is typed is not echoed."""
    import termios

    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    env = {key: value for key, value in os.environ.items() if "COLOR" not in key}
    env |= {"COLUMNS": str(columns), "TERM": "xterm"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*UPCANARY, *arguments], cwd=project.root, env=env, **streams) as process:
        os.close(theirs)
        os.write(ours, typed.encode() + b"\x04" * 8)
        printed = b""
        with suppress(OSError):
            while piece := os.read(ours, 65536):
                printed += piece
    os.close(ours)
    return process.returncode, printed.decode().replace("\r\n", "\n")


def plain(printed):
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", printed)
