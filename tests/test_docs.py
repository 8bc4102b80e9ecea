import re
import subprocess
import sys

import pytest
from documented import PAGES, examples

from fastrates.study.loading import load_project

# What a contributor does, with the registration lines run before the study model is built.
EXTEND = """
from fastrates.estimators import ESTIMATORS
from fastrates.families import FAMILIES
import ramp, shrunk_mean
FAMILIES["ramp"], ESTIMATORS["shrunk_mean"] = ramp.Ramp, shrunk_mean.ShrunkMean

from fastrates.simulation.replicates import Simulator
from fastrates.study.loading import load_project
study = dict(name="s", family=dict(name="ramp", amplitude="1/4"), alpha=1, beta=1, d=2, n=1e4, replicates=5)
(job,) = load_project(None, dict(studies=[study | dict(estimators="Shrunk-Mean")])).grids[0].jobs
print(*Simulator(job).rows(range(5))[:, :3].mean(axis=0))
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_documented_study_files_are_valid(tmp_path):
    def jobs(text):
        (tmp_path / "config.yaml").write_text(text)
        return len(load_project(tmp_path / "config.yaml").grids[0].jobs)

    counts = [jobs(text) for _, _, text in examples("study-file.md")]
    assert counts == [4 * 2 * 2 * 7 * 4, (5 + 1 + 1) * 2 * 2 * 4, 3 * 2]


def test_a_new_family_and_estimator_take_one_file_and_one_line_each(tmp_path):
    for _, title, text in examples("architecture.md"):
        (tmp_path / title).write_text(text, encoding="utf-8")
    output = subprocess.check_output([sys.executable, "-c", EXTEND], cwd=tmp_path, text=True)
    # A constant near 5/8 always answers 1, and is 1/16 from η = 1/2 + x/4 on average.
    assert [float(word) for word in output.split()] == pytest.approx([0, 0, 1 / 16], abs=0.002)
