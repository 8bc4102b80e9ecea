"""The docs, followed as a new user would."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from documented import examples

pytestmark = pytest.mark.system

INTERPRETERS = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}


def follow(page, lab):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, title, text in examples(page):
        if title:
            assert len(text.splitlines()) <= 30
            (lab / title).write_text(text, encoding="utf-8")
        elif language in INTERPRETERS:
            command = [*INTERPRETERS[language], text]
            done = subprocess.run(command, cwd=lab.folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, text + done.stdout + done.stderr


def test_the_tutorial_ends_in_a_pdf_with_the_intervals_that_it_asked_for(lab):
    follow("tutorial.md", lab)
    assert (lab / "paper.pdf").read_bytes().startswith(b"%PDF")
    rates = pd.read_csv(lab / "results/gaussians/rates.csv").query("metric == 'excess_risk'")
    assert list(rates.rate_high - rates.rate <= 0.01) == [True, True]
    assert (lab / "parametric.pdf").exists()


def test_the_examples_of_the_reference_pages_run(lab):
    lab("init")
    lab("run")
    for page in ("results.md", "clusters.md", "smoothers.md"):
        follow(page, lab)
    assert (lab / "slopes.pdf").exists()
    assert "local_polynomial" in (lab / "appendix.md").read_text(encoding="utf-8")
