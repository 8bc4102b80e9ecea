import csv
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pytest
from studying import fill, grid_of

from fastrates import draw_figure, fit_rates
from fastrates.report.figures import KINDS
from fastrates.running import publishing
from fastrates.storage.output import Output

NAME, LABEL = "<script>alert(1)</script>", "=_a|b $x^$ & 50% <b>"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    layout = Output(tmp_path_factory.mktemp("report"))
    grid = grid_of(
        name=NAME, n=[200, 400, 800], replicates=50, estimators=[{"name": "kernel", "label": LABEL}, "erm"]
    )
    dataset = fill(grid, layout)
    (layout.study(NAME) / "figures").mkdir(parents=True)
    for name in ("risk-2.pdf", "mine.pdf"):
        (layout.study(NAME) / "figures" / name).touch()
    publishing.report([grid], layout)
    return dataset, layout


def test_every_figure_is_saved_as_pdf_and_png_and_only_our_outdated_ones_are_removed(study):
    expected = {f"{kind}.{suffix}" for kind in [*KINDS, "sample"] for suffix in ("pdf", "png")}
    assert {file.name for file in (study[1].study(NAME) / "figures").iterdir()} == expected | {"mine.pdf"}


def test_the_page_holds_everything_and_shows_names_as_text(study):
    class Page(HTMLParser):
        def __init__(self):
            super().__init__()
            self.tags, self.links, self.texts = [], [], []

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            self.links += [value for name, value in attributes if name in ("src", "href")]

        def handle_data(self, data):
            self.texts.append(data.strip())

    (page := Page()).feed(study[1].page.read_text(encoding="utf-8"))
    assert not {"script", "b"} & set(page.tags)
    assert page.tags.count("img") == len(KINDS) + 1
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert {NAME, LABEL, f"{study[0].rate.values.flat[0]:.3f}"} <= set(page.texts)
    assert any("evaluation_points: 512" in text for text in page.texts)
    assert any("numpy " in text for text in page.texts)


def test_the_tables_hold_the_rates_and_keep_labels_as_text(study):
    folder = study[1].study(NAME)
    rows = list(csv.DictReader((folder / "rates.csv").read_text(encoding="utf-8").splitlines()))
    assert (rows[0]["estimator"], float(rows[0]["rate"])) == (f"'{LABEL}", study[0].rate.values.flat[0])
    assert r"=\_a\|b \$x^\$ \& 50% \<b\>" in (folder / "rates.md").read_text(encoding="utf-8")
    latex = (folder / "rates.tex").read_text()
    assert r"\& 50\%" in latex
    assert "$n$ from 200 to 800" in latex


def test_a_redrawn_figure_shows_the_selected_means_and_the_theorys_slope(study):
    part = study[0].sel(estimator=LABEL, n=[400, 800])
    figure = draw_figure(part, "risk")
    measured, theory = figure.axes[0].lines[:2]
    np.testing.assert_allclose(
        measured.get_ydata(), part.excess_risk.mean(["seed", "replicate"]).values.ravel()
    )
    assert np.polyfit(*np.log(theory.get_data()), 1)[0] == pytest.approx(-fit_rates(part).theory[0])
    assert figure.legends[0].get_texts()[0].get_text() == LABEL
    assert draw_figure(part.sel(metric="l1_error")).axes[0].get_ylabel() == "L1 error"
    figure.savefig(saved := BytesIO(), format="pdf")
    assert b"/Type3" not in saved.getvalue()
    with pytest.raises(ValueError, match="did you mean peeling"):
        draw_figure(part, "peelng")


def test_an_exponential_rate_is_drawn_semi_log_with_its_upper_bounds(tmp_path):
    data = fill(grid_of(family="gap", alpha="inf", n=[50, 100, 200, 20_000], replicates=60), Output(tmp_path))
    (axes,) = draw_figure(data).axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "log")
    bound = next(line for line in axes.lines if line.get_marker() == "v")
    assert bound.get_xydata().tolist() == [[20_000, pytest.approx(1 - 0.05 ** (1 / 60))]]
