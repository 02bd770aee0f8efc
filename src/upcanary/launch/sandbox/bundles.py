"""Finds the lists of certificate authorities that Python packages bring along, and trust whatever a variable says."""

import glob
from collections.abc import Iterable
from pathlib import Path

from upcanary.launch.named_paths import resolved

_PACKAGES = ("", "lib/python*/*-packages/", ".venv/lib/python*/*-packages/", "*/lib/python*/*-packages/")
_BUNDLES = ("certifi/cacert.pem", "botocore/cacert.pem", "httplib2/cacerts.txt", "*/data/ca-certificates.crt")


def own_bundles(folders: Iterable[Path]) -> set[Path]:
    patterns = [packages + bundle for packages in _PACKAGES for bundle in _BUNDLES]
    return {
        resolved(folder / each) for folder in folders for one in patterns for each in glob.glob(one, root_dir=folder)
    }
