"""Finds the lists of certificate authorities that Python packages bring along, and trust whatever a variable says."""

import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from upcanary.support.files import resolved

_PACKAGES = ("lib/python*/*-packages", ".venv/lib/python*/*-packages", "*/lib/python*/*-packages")
_BUNDLES = ("certifi/cacert.pem", "botocore/cacert.pem", "httplib2/cacerts.txt", "*/data/ca-certificates.crt")


def own_bundles(folders: Iterable[Path]) -> set[Path]:
    roots = set(filter(os.path.isdir, folders))
    return _found(roots | _found(roots, _PACKAGES), _BUNDLES)


def _found(folders: Iterable[Path], patterns: Sequence[str]) -> set[Path]:
    return {
        resolved(folder / each) for folder in folders for one in patterns for each in glob.glob(one, root_dir=folder)
    }
