"""Measures how many failing verdicts of `compare --offline` on published releases are real breaks.

The pairs and their labels are in `unseen.py`. A failing verdict counts as real if its pair is labelled as breaking, so
read the rules beside it to see that it failed for that reason. Each release has the dependencies of its own day.

It needs Linux with user namespaces, git, npm and uv. The first run installs the releases.
"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from offline_checks import Setting, compare, parser_for, scratch_folder, share, totals
from unseen import PAIRS


def checked(exe, pair):
    start = time.monotonic()
    old, new = map(pair.package.command, (pair.old, pair.new))
    with scratch_folder() as scratch:
        return compare(exe, old, new, Setting(variables=pair.package.variables), scratch), time.monotonic() - start


def main():
    options = parser_for(__doc__).parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    pairs = [pair for pair in PAIRS if options.only in pair.package.name]
    harmless, breaking = Counter(), Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda pair: checked(options.exe, pair), pairs)
        for pair, (verdict, seconds) in zip(pairs, results, strict=True):
            word, rules = verdict.outcome()
            (breaking if pair.breaks else harmless)[word] += 1
            print(f"{word:<10}  {pair.package.name} {pair.old} → {pair.new}  {seconds:.0f} s  {rules}".rstrip())
            print(f"{'':<10}  {'breaks' if pair.breaks else 'harmless'}: {pair.change}")
    print()
    for label, counts in (("harmless", harmless), ("breaking", breaking)):
        print(f"{label} pairs: {totals(counts)}")
    print(f"failing verdicts that are real breaks: {share(breaking['fails'], (breaking + harmless)['fails'])}")


if __name__ == "__main__":
    main()
