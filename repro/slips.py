"""Measures how many one-line slips in the handlers of real servers `compare --offline` catches.

Each mutant is a copy of a pinned release with one slip, drawn by seed, and is compared with an unchanged copy.
Slips that change nothing, or that no tool call reaches, were dropped by reading for the default seed and count.
With others, read `--list` first, or take the rate as a lower bound.

It needs Linux with user namespaces, git, npm and uv. It exits 1 if a server against itself does not pass in silence.
"""

import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from common import WORK, npm_install, uv_install
from offline_checks import compare, parser_for, scratch_folder, totals
from slip_servers import KNOWN
from slip_sites import drawn
from unseen import UNSEEN

SEED, COUNT = 1, 10


def installed(server):
    """Returns the folder of the install, which is made once."""
    name = f"slips/{server.package.rpartition('/')[2]}-{server.version}-{server.day}"
    if not (done := WORK / name / "complete").exists():
        if server.registry == "npm":
            npm_install(name, f"--before={server.day}", f"{server.package}@{server.version}")
        else:
            uv_install(name, f"--exclude-newer={server.day}", f"{server.package}=={server.version}")
        done.touch()
    return WORK / name


def package_in(install, server):
    if server.registry == "npm":
        return install / "node_modules" / server.package
    return next(install.glob("lib/*/site-packages")) / server.package.replace("-", "_")


def rewrite(file, text):
    """Makes a new file, since the old one is a hard link into the install."""
    mode = file.stat().st_mode
    file.unlink()
    file.write_text(text)
    file.chmod(mode)


def copy_of(server, folder, slip=None):
    """Returns the command that starts the copy."""
    install = installed(server)
    subprocess.run(["cp", "--archive", "--link", install, folder], check=True)
    if slip:
        file = package_in(folder, server) / slip.file
        rewrite(file, slip.applied(file.read_text()))
    if server.registry == "npm":
        return shlex.quote(str(folder / "node_modules/.bin" / server.program))
    name, *arguments = server.program.split()
    if (program := folder / "bin" / name).name != "python":
        rewrite(program, program.read_text().replace(str(install), str(folder)))  # it names its interpreter
    return shlex.join([str(program), *arguments])


def checked(exe, server, slip):
    with scratch_folder() as scratch:
        old, new = copy_of(server, scratch / "old"), copy_of(server, scratch / "new", slip)
        return compare(exe, old, new, server.setting, scratch)


def described(slip):
    """The changed line, from a little before the change."""
    start = max(slip.column - 30, 0)
    was, now = (line[start : start + 90].strip() for line in (slip.was, slip.now))
    return f"{slip.name}  ‹{was}› → ‹{now}›"  # noqa: RUF001


def measure(server, slips, exe, pool):
    """Returns the counts of the outcomes, and whether the server is silent against itself."""
    start, counts = time.monotonic(), Counter()
    verdicts = pool.map(lambda slip: checked(exe, server, slip), [None, *slips])
    control = next(verdicts)
    print("  {:<10}  against itself  {}".format(*control.outcome()))
    for slip, verdict in zip(slips, verdicts, strict=True):
        word, rules = verdict.outcome(control)
        counts[word] += 1
        print(f"  {word:<10}  {described(slip)}  {rules}".rstrip())
    print(f"  {server.package}: {totals(counts)}; {time.monotonic() - start:.0f} s\n")
    return counts, control.outcome()[0] == "silent"


def parse_options():
    parser = parser_for(__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, default=COUNT, help="mutants of each server")
    parser.add_argument("--known", action="store_true", help="only the servers that the rules were written on")
    parser.add_argument("--unseen", action="store_true", help="only the others")
    parser.add_argument("--list", action="store_true", help="print the mutants, and check none")
    return parser.parse_args()


def main():
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    halves = {"known": KNOWN, "unseen": UNSEEN}
    chosen = [half for half in halves if getattr(options, half)] or halves
    counts, noisy = {}, []
    with ThreadPoolExecutor(options.jobs) as pool:
        for half in chosen:
            for server in (server for server in halves[half] if options.only in server.package):
                print(f"{server.package} {server.version}, with the dependencies of {server.day}")
                package, seed = package_in(installed(server), server), f"{options.seed} {server.package}"
                slips = list(islice(drawn(package, server.handlers, server.dropped, seed), options.count))
                if options.list:
                    print(*(f"  {described(slip)}" for slip in slips), sep="\n")
                    continue
                outcomes, is_quiet = measure(server, slips, options.exe, pool)
                counts.setdefault(half, Counter()).update(outcomes)
                noisy += [] if is_quiet else [server.package]
    if len(counts) > 1:
        counts["both"] = sum(counts.values(), Counter())
    for half, outcomes in counts.items():
        print(f"{half}: {totals(outcomes)}")
    if counts:
        print(f"not a silent pass against itself: {', '.join(noisy) or 'none'}")
    return int(bool(noisy))


if __name__ == "__main__":
    sys.exit(main())
