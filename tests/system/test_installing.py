import os
import subprocess
import sys

import pytest
from lab import CHECKOUT

pytestmark = pytest.mark.system


def call(*words, **options):
    environment = {
        key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "VIRTUAL_ENV")
    }
    done = subprocess.run(words, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_init_and_run_work_from_a_wheel_and_from_git_in_folders_with_spaces(tmp_path):
    binaries = tmp_path / "clean env/bin"
    pip = [binaries / "python", "-m", "pip"]
    call(sys.executable, "-m", "venv", binaries.parent)
    call(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT)
    for number, source in enumerate([next(tmp_path.glob("*.whl")), f"git+{CHECKOUT.as_uri()}"]):
        call(*pip, "install", "--constraint", CHECKOUT / "envs/pins.txt", source)
        (folder := tmp_path / f"my study {number}").mkdir()
        call(binaries / "fastrates", "init", cwd=folder)
        assert "histogram" in call(binaries / "fastrates", "run", cwd=folder)
        assert (folder / "results/report.html").exists()
        assert (folder / "profiles/slurm/config.yaml").exists()
        call(*pip, "uninstall", "--yes", "fastrates")
