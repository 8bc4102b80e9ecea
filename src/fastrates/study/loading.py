"""From a study file, or from the same keys in a mapping, to checked settings and grids."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastrates.errors import StudyError
from fastrates.study.document import Document, read_document
from fastrates.study.expansion import expand
from fastrates.study.grid import Grid, Row
from fastrates.study.mistakes import Mistake
from fastrates.study.model import StudyFile, validate


@dataclass(frozen=True)
class Project:
    """All that one study file asks for."""

    document: Document
    settings: StudyFile
    grids: list[Grid]
    file: str
    """Empty for a study that was given in Python."""

    @property
    def output(self) -> Path:
        return Path(self.settings.output)

    @property
    def rows(self) -> list[Row]:
        return [row for grid in self.grids for row in grid.rows]

    def mistake(self, row: Row, key: str, problem: str) -> StudyError:
        return self.document.mistake(problem, "studies", row.place[0], key, row.place[1])


def load_project(
    file: str | Path | None, overrides: dict[str, Any] | None = None, source: str = "the Snakemake config"
) -> Project:
    """Top-level keys in `overrides` replace the file's. With no file, they are the whole of it.

    Without a file, values are Python's: `params` keep their types, and a live object may stand for a name.
    """
    document = Document(source, {}) if file is None else read_document(Path(file))
    if overrides and isinstance(document.data, dict):
        document.data |= overrides
    try:
        settings = validate(document, Path(file or "").parent, typed=file is not None)
        return Project(document, settings, list(expand(settings)), str(file or ""))
    except Mistake as error:
        raise document.mistake(error, *error.place) from None
