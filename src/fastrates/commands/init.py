"""`fastrates init`: a starting point that runs as it is."""

from pathlib import Path

from fastrates.commands.schema import schema
from fastrates.errors import Refusal
from fastrates.shipped import PACKAGE, shipped
from fastrates.storage.output import write_whole


def main(folder: Path) -> int:
    files = {
        name: (PACKAGE / "starter" / name).read_bytes()
        for name in ("config.yaml", "my_estimator.py", "my_family.py")
    }
    files["profiles/slurm/config.yaml"] = (shipped("profiles") / "slurm/config.yaml").read_bytes()
    files["study.schema.json"] = schema().encode()
    if taken := [str(folder / name) for name in files if (folder / name).exists()]:
        raise Refusal(f"init would overwrite {', '.join(taken)}; choose another folder")
    for name, content in files.items():
        write_whole(folder / name, content)
        print(f"Wrote {folder / name}")
    print("Next: fastrates run" if folder == Path() else f"Next: fastrates run, in {folder}")
    return 0
