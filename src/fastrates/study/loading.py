"""From a study file, or from the same keys in a mapping, to checked settings and grids."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastrates.study.document import Document, read_document
from fastrates.study.grid import Grid, expand
from fastrates.study.model import validate


@dataclass(frozen=True)
class Project:
    """All that one study file asks for."""

    source: str
    output: Path
    grids: list[Grid]
    scheduler: str | None
    memory_gb: float | None


def load_project(source: str | Path | dict[str, Any]) -> Project:
    if isinstance(source, dict):
        document, folder = Document("the Snakemake config", source), Path()
    else:
        document, folder = read_document(Path(source)), Path(source).parent
    file = validate(document, folder)
    output = Path(file.output).expanduser()
    return Project(document.source, output, expand(file, document), file.scheduler, file.memory_gb)
