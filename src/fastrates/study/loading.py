"""From a study file, or from the same keys in a mapping, to checked settings and grids."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fastrates.errors import StudyError
from fastrates.study.document import Document, read_document
from fastrates.study.expansion import expand
from fastrates.study.grid import Grid, Row
from fastrates.study.mistakes import Mistake, explained
from fastrates.study.model import StudyFile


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
    if not isinstance(document.data, dict):
        raise document.mistake("there are no studies; start the file with `studies:` and list them")
    document.data |= overrides or {}
    # A key that only holds what the studies share is not a setting.
    holders = document.shared - set(StudyFile.model_fields) | {"$schema"}
    data = {key: value for key, value in document.data.items() if key not in holders}
    # The user's files are looked for in `folder`, and `typed` says that the values are text from a file.
    context = {
        "folder": Path(file or "").parent,
        "typed": bool(file),
        "run": os.urandom(8).hex(),
        "places": {},
    }
    try:
        settings = StudyFile.model_validate(data, context=context)  # all but the entries' settings
        return Project(document, settings, list(expand(settings)), str(file or ""))
    except ValidationError as failure:
        mistake = explained(failure)
    except Mistake as error:
        mistake = error
    raise document.mistake(mistake, *mistake.place)
