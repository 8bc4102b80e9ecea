"""`report.html`, which holds all that it shows and so works offline."""

import json
from base64 import b64encode
from typing import Any

import xarray as xr
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrates.report.catalogue import CAPTIONS, file_names
from fastrates.report.wording import METRIC_NAMES, MISSING, Record, cell_title, note, readable
from fastrates.results.pairs import compare_estimators
from fastrates.results.rates import fit_rates
from fastrates.results.series import Series, each_series, study_of


def page(studies: list[tuple[xr.Dataset, dict[str, bytes]]]) -> str:
    """The page of these datasets, each with its PNG figures by file name."""
    environment = Environment(
        loader=PackageLoader("fastrates.report", ""), autoescape=True, undefined=StrictUndefined
    )
    versions = json.loads(studies[0][0].attrs["versions"])
    sections = [_section(*study) for study in studies]
    return environment.get_template("page.html").render(studies=sections, versions=versions)


def _section(dataset: xr.Dataset, figures: dict[str, bytes]) -> dict[str, Any]:
    study, partial = study_of(dataset), bool(dataset.attrs["partial"])
    records, pairs = fit_rates(dataset).to_dict("records"), compare_estimators(dataset).to_dict("records")
    largest = {tuple(pair[key] for key in list(pair)[:-6]): pair for pair in pairs if pair["replicates"]}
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
            (caption, b64encode(image).decode())
            for name, caption in CAPTIONS.items()
            for stem in file_names(name)
            if (image := figures.get(f"{stem}.png"))
        ],
        "resolved": yaml.safe_dump(study, sort_keys=False, default_flow_style=None, allow_unicode=True),
    }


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
    return {"estimator": series.label, "cell": cell_title(*series.cell.values()), **ends}
