"""All that is known of the formats of earlier releases.

Their files are read where they lie, and never converted on disk.

- Format 1 kept a whole job in one file, `<key>.zarr.zip`, under a key that also covered the number of
  replicates. Its datasets are of Zarr version 3, and do not list their jobs. It kept no ledgers, so its
  tables and figures are treated like any others whose ledger is lost.
- The blocks of format 2 lack only the attribute `run`.
"""

import json
from pathlib import Path
from typing import Any

from fastrates.storage.output import FORMAT_VERSION, read_json
from fastrates.study.jobs import digest


def is_whole_job(file_name: str) -> bool:
    """Whether a stored file is of format 1, whose name tells neither its replicates nor its present key."""
    return file_name.count(".") == 2


def block_attributes(stored: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a block of any format, as the present format has them."""
    if stored["format_version"] == 1:
        settings = json.loads(stored["settings"])
        settings.pop("replicates", None)
        stored |= {"key": digest(settings), "start": 0}
    return {"reads": {}, "run": ""} | stored


def dataset_attributes(path: Path) -> dict[str, Any]:
    """The attributes of a dataset of format 1, or none."""
    return read_json(path / "zarr.json").get("attributes", {})


def is_old(attributes: dict[str, Any]) -> bool:
    """Whether a dataset is of an earlier format. Its successor may lack a job, so a copy of it is kept."""
    return attributes.get("format_version", FORMAT_VERSION) < FORMAT_VERSION
