"""What the tests do differently on Windows."""

import ctypes
import shlex
import shutil
import subprocess
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
CAT = [sys.executable, "-S", "-c", "import os\nwhile data := os.read(0, 65536): os.write(1, data)"]


def posix_only(what):
    """Marks a test that needs something that Windows lacks."""
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {what}")


needs_signals = posix_only("signals that one process can send to another")
needs_links = posix_only("symbolic links without a privilege")
needs_sh = posix_only("POSIX shell")


def skip_without(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def install_script(path, posix, windows):
    """Makes `path` a command, from the lines of a shell script or of a batch file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if IS_WINDOWS:
        path.with_suffix(".cmd").write_text("\n".join(["@echo off", *windows, ""]), "oem")
    else:
        path.write_text("\n".join(["#!/bin/sh", *posix, ""]))
        path.chmod(0o755)


def install_alias(path, command):
    """Makes `path` a command that passes its arguments on, as npm's launchers do."""
    install_script(path, [f'exec {shlex.join(command)} "$@"'], [f"{subprocess.list2cmdline(command)} %*"])


def is_alive(pid):
    if IS_WINDOWS:
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(pid))
        except OSError:
            return False
        is_running = _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
        _winapi.CloseHandle(handle)
        return is_running
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")
