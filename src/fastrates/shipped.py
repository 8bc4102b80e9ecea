"""Where the workflow and the profiles are: inside an installed package, or at the top of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parents[1] / name


def snakefile() -> str:
    """The path of the workflow, for a `module` in another Snakefile."""
    return str(shipped("workflow") / "Snakefile")
