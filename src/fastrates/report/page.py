"""The tables of every study, and `report.html`, which holds all that it shows and so works offline."""

import json
from base64 import b64encode
from typing import Any

import xarray as xr
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrates.report.catalogue import CAPTIONS, file_names
from fastrates.report.csv_table import csv_table
from fastrates.report.latex_table import latex_table
from fastrates.report.text_tables import markdown_table
from fastrates.report.wording import METRIC_NAMES, MISSING, Record, cell_title, note, readable
from fastrates.results.pairs import COLUMNS, compare_estimators
from fastrates.results.rates import fit_rates
from fastrates.results.series import Series, each_series, study_of
from fastrates.storage.output import Output, publish


def write_report(datasets: list[xr.Dataset], layout: Output) -> None:
    studies = [_tabulate(dataset, layout) for dataset in datasets]
    environment = Environment(
        loader=PackageLoader("fastrates.report", ""), autoescape=True, undefined=StrictUndefined
    )
    versions = json.loads(datasets[0].attrs["versions"])
    publish(layout.page, environment.get_template("page.html").render(studies=studies, versions=versions))


def _tabulate(dataset: xr.Dataset, layout: Output) -> dict[str, Any]:
    """Write one study's tables, and return what the page shows of it."""
    study, partial = study_of(dataset), bool(dataset.attrs["partial"])
    folder, rates = layout.study(study["name"]), fit_rates(dataset)
    records, pairs = rates.to_dict("records"), compare_estimators(dataset).to_dict("records")
    publish(folder / "rates.csv", csv_table(rates.columns, records))
    publish(folder / "rates.md", markdown_table(records, partial))
    publish(folder / "rates.tex", latex_table(records, _positions(dataset), partial))
    publish(folder / "ratios.csv", csv_table(COLUMNS, pairs))

    largest = {tuple(pair[key] for key in COLUMNS[:5]): pair for pair in pairs if pair["replicates"]}
    return {
        "name": study["name"],
        "family": study["family"]["name"],
        "partial": partial,
        "tables": {
            title: [(readable(record), note(record)) for record in records if record["metric"] == metric]
            for metric, title in METRIC_NAMES.items()
        },
        "ratios": [_ratio(pair) for pair in largest.values()],
        "tunings": [_tuning(series) for series in each_series(dataset) if not series.skipped],
        "figures": [
            (caption, b64encode(file.read_bytes()).decode())
            for name, caption in CAPTIONS.items()
            for stem in file_names(name)
            if (file := folder / "figures" / f"{stem}.png").exists()
        ],
        "resolved": yaml.safe_dump(study, sort_keys=False, default_flow_style=None, allow_unicode=True),
    }


def _positions(dataset: xr.Dataset) -> list[float]:
    """For each curve, its mean position between the floor and chance, in a study that has a floor."""
    return dataset["position"].mean("n").values.ravel().tolist() if "position" in dataset else []


def _ratio(pair: Record) -> dict[str, str]:
    known = pair["ratio"] > 0
    return {
        "estimator": pair["estimator"],
        "over": pair["baseline"],
        "cell": cell_title(pair["alpha"], pair["beta"], pair["d"]),
        "n": f"{pair['n']:,}",
        "risk ratio": f"{pair['ratio']:.3g}" if known else MISSING,
        "95% interval": f"[{pair['ratio_low']:.3g}, {pair['ratio_high']:.3g}]" if known else MISSING,
    }


def _tuning(series: Series) -> dict[str, str]:
    ends = {"at the smallest n": series["tuning"][0], "at the largest n": series["tuning"][-1]}
    return {"estimator": series.label, "cell": cell_title(*series.cell), **ends}
