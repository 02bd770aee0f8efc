"""Runs the command line in a process of its own, forked from one that has done the imports."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

if sys.platform != "win32":
    FORKS = multiprocessing.get_context("forkserver")
    FORKS.set_forkserver_preload(
        ["pytest", "upcanary.cli.app", "deepdiff", "jsonschema_rs", "upcanary.judge.contract.inputs"]
        + [f"upcanary.commands.{name}" for name in ("accept", "bump", "diff", "replay", "prune", "status", "wrap")]
    )


def _main(arguments, cwd, environment, outputs):
    from upcanary.cli import main

    for descriptor, path in enumerate((os.devnull, *outputs)):
        os.dup2(os.open(path, os.O_WRONLY if descriptor else os.O_RDONLY), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["upcanary", *arguments]
    main()


def run_forked(arguments, cwd, environment):
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        process = FORKS.Process(target=_main, args=(arguments, cwd, environment, (stdout.name, stderr.name)))
        process.start()
        process.join(120)
        process.kill()
        printed = (Path(each.name).read_text() for each in (stdout, stderr))
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)
