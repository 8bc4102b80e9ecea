"""`fastrates init`: a starting point that runs as it is."""

from pathlib import Path

from fastrates.commands.schema import schema
from fastrates.errors import Refusal
from fastrates.shipped import PACKAGE, shipped


def main(folder: Path) -> int:
    sources = {
        name: PACKAGE / "starter" / name for name in ("config.yaml", "my_estimator.py", "my_family.py")
    }
    sources["profiles/slurm/config.yaml"] = shipped("profiles") / "slurm" / "config.yaml"
    files = {name: source.read_bytes() for name, source in sources.items()}
    files["study.schema.json"] = schema().encode()
    if taken := [str(folder / name) for name in files if (folder / name).exists()]:
        raise Refusal(f"init would overwrite {', '.join(taken)}; choose another folder")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        print(f"Wrote {folder / name}")
    print("Next: fastrates run" if folder == Path() else f"Next: fastrates run, in {folder}")
    return 0
