from io import BytesIO

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from reported import LABEL, SIZES, simulated, study

from fastrates import compare_estimators, draw_figure, fit_rates
from fastrates.report import samples
from fastrates.report.catalogue import FIGURE_FILES
from fastrates.report.figures import KINDS, figure_files
from fastrates.report.style import figure_of
from fastrates.report.subject import Subject


def texts(legend):
    return [text.get_text().replace("\n", " ") for text in legend.get_texts()]


def curves(figure):
    """The first curve of each entry in the legend."""
    (legend,) = figure.legends
    lines = [line for axes in figure.axes for line in axes.lines]

    def look(line):
        return to_rgb(line.get_color()), line.get_marker()

    found = (next((line for line in lines if look(line) == look(h)), None) for h in legend.legend_handles)
    return dict(zip(texts(legend), found, strict=True))


def test_a_study_gets_the_figures_that_say_something_as_pdf_and_png():
    files = dict(figure_files(*study("awkward")))
    kinds = {*KINDS, "sample"} - {"sweep", "sweep_ratio", "regimes"}
    assert (
        set(files) == {f"{kind}.{suffix}" for kind in kinds for suffix in ("pdf", "png")} <= {*FIGURE_FILES}
    )
    assert all(b"/Type3" not in content for content in files.values())
    assert files["risk.pdf"].count(b"/FontFile2") == 1


def test_a_study_with_no_results_has_a_figure_of_risk_that_says_so():
    assert list(dict(figure_files(*study("skipped")))) == ["risk.pdf", "risk.png"]


def test_a_redrawn_figure_shows_the_selected_means_and_says_whose_slope_it_draws():
    part = study("awkward")[0].sel(estimator="erm", n=[200, 400])
    figure = draw_figure(part, "risk")
    measured, theory = figure.axes[0].lines[:2]
    np.testing.assert_allclose(
        measured.get_ydata(), part.excess_risk.mean(["seed", "replicate"]).values.ravel()
    )
    assert np.polyfit(*np.log(theory.get_data()), 1)[0] == pytest.approx(-fit_rates(part).theory[0])
    assert texts(figure.axes[0].get_legend()) == ["slope −0.67: theorem for ERM"]
    assert figure.get_suptitle() == "Margin family, α = 1, β = 2, d = 1"
    assert draw_figure(part.sel(metric="disagreement")).axes[0].get_ylabel() == "disagreement"
    with pytest.raises(ValueError, match="did you mean peeling"):
        draw_figure(part, "peelng")


def test_each_exponent_is_named_and_refitted_to_the_selection():
    part = study("awkward")[0].sel(n=[200, 400], metric="excess_risk")
    (axes,) = draw_figure(part, "exponents").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [LABEL, "ERM"]
    assert axes.lines[-1].get_xdata().tolist() == fit_rates(part).rate.tolist()


def test_swept_values_run_from_light_to_dark_beside_the_oracle():
    dataset = study("swept")[0]
    shown = curves(draw_figure(dataset))
    assert list(shown) == ["c = 0.5", "c = 1", "c = 2", "kernel (oracle c)", "k-NN"]
    assert texts(draw_figure(dataset).axes[0].get_legend()) == ["slope −0.67: theorem for kernel"]
    lightness = [np.dot(to_rgb(line.get_color()), [0.3, 0.6, 0.1]) for line in list(shown.values())[:3]]
    assert lightness == sorted(lightness, reverse=True)

    shown, means = (
        curves(draw_figure(dataset, "sweep")),
        dataset.mean_value.sel(metric="excess_risk").squeeze(),
    )
    np.testing.assert_allclose(
        shown["n = 200"].get_data(), [[0.5, 1, 2], means.sel(estimator="kernel", n=200)]
    )
    oracle = {"estimator": "kernel (oracle c)", "c": 1}
    best = dataset.oracle_choice.sel(oracle).squeeze(), means.sel(oracle)
    np.testing.assert_allclose(shown["oracle"].get_data(), best)


@pytest.mark.parametrize(
    ("name", "kind", "along", "limit"), [("swept", "ratio", None, 2), ("noisy", "sweep_ratio", "p", 4)]
)
def test_a_paired_ratio_is_drawn_beside_its_limit(name, kind, along, limit):
    dataset = study(name)[0]
    curve, *_, level = draw_figure(dataset, kind).axes[0].lines
    expected = compare_estimators(dataset, along=along).dropna(subset="limit").ratio
    np.testing.assert_allclose(curve.get_data(), [SIZES, expected])
    assert level.get_ydata() == pytest.approx([limit, limit])


def test_an_exponential_rate_is_drawn_semi_log_to_1e_minus_30_or_with_its_upper_bounds():
    (axes,) = draw_figure(study("exponential")[0]).axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "log")
    assert axes.get_ylim()[0] < axes.lines[0].get_ydata()[-1] < 1e-29
    assert "c = 0.00434: exact limit for local polynomial" in texts(axes.get_legend())
    bound = next(line for line in draw_figure(study("zeros")[0]).axes[0].lines if line.get_marker() == "v")
    assert bound.get_xydata().tolist()[-1] == [20_000, pytest.approx(1 - 0.05 ** (1 / 20))]


@pytest.mark.parametrize(("name", "kind"), [("swept", "risk"), ("swept", "ratio"), ("swept", "exponents")])
def test_no_text_runs_off_a_figure(name, kind):
    dataset = study(name)[0]
    figure = draw_figure(dataset.assign_attrs(family_title="A WIDE MIXTURE " * 6), kind)
    figure.savefig(BytesIO(), format="raw")
    box, size = figure.get_tightbbox(), figure.get_size_inches()
    assert (box.min >= 0).all()
    assert (box.max <= size).all()


def test_the_sample_is_the_one_that_the_rule_was_trained_on():
    dataset, grid = study("noisy")
    subject = Subject(dataset)
    figure = figure_of(
        samples.pictures(subject, grid), lambda *item: samples.sample(subject, *item), "", False
    )
    clean, noisy = (np.ptp([line.get_xdata().mean() for line in axes.lines[:2]]) for axes in figure.axes)
    # Flipping a quarter of the labels halves the distance between the classes. Its standard error is 0.03.
    assert noisy == pytest.approx(clean / 2, abs=0.08)


def test_a_users_rule_is_not_run_again_where_it_failed_or_was_slow_and_cannot_stop_the_report():
    class Fussy:
        def fit(self, X, y):
            return self

        def predict(self, X):
            if len(X) == 400:
                raise SystemExit(3)
            return X[:, 0] > 0.4

    dataset, grid = simulated(estimators=[Fussy], replicates=2)
    dataset.seconds[..., 2, 0, 0], dataset.seconds[..., 1, 0, 0] = np.nan, 60
    subject = Subject(dataset)
    (picture,) = samples.pictures(subject, grid)
    assert picture.job.family.n == 100
    figure = figure_of([picture], lambda *item: samples.sample(subject, *item), "", False)
    assert figure.axes[0].get_xlabel() == "no boundary: SystemExit"
