"""The page in a real browser, and the table in a real LaTeX."""

import shutil
import subprocess

import pytest
from lab import SMALL

pytestmark = pytest.mark.system

LABELS = [
    "[a]_b & 5% {#1} \\end ~^$ <i>",
    '*η é "k" ≤ Ж 中',
    "_hidden </td><script>console.error(1)</script>",
]


def test_awkward_names_stay_text_in_the_browser_and_in_latex(lab):
    from playwright.sync_api import sync_playwright

    estimators = [{"name": "knn", "label": label} for label in LABELS]
    gap = {"name": "gap", "family": "gap", "alpha": "inf", "n": [20, 40, 80], "replicates": 200}
    lab.study(
        SMALL | {"name": "../<b>{x}, y=1", "estimators": estimators, "replicates": 60},
        SMALL | gap,
        SMALL | {"name": "cube", "family": "hypercube", "d": 2},
    )
    lab("run")
    assert {path.name for path in lab.folder.iterdir()} == {
        ".snakemake",
        "config.yaml",
        "results",
        "tally.py",
    }

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors, requests = browser.new_page(), [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (lab / "results/report.html").as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        cells, heading = page.locator("td").all_text_contents(), page.locator("h2").first.text_content()
        browser.close()
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert len(widths) > 8
    assert min(widths) > 0
    assert set(LABELS) <= set(cells)
    assert heading.startswith("../<b>{x}, y=1")

    tables = "\n\n".join(table.read_text() for table in lab.folder.glob("results/*/rates.tex"))
    assert tables.count(r"\toprule") == 3
    (lab / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    latex = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=lab.folder, capture_output=True)
    assert latex.returncode == 0, latex.stdout.decode(errors="replace")
