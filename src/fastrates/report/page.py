"""`report.html`, which holds all that it shows and so works offline."""

import json
from base64 import b64encode
from functools import cache
from typing import Any

import xarray as xr
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrates.report.catalogue import CAPTIONS, file_names
from fastrates.report.findings import findings
from fastrates.report.subject import Subject
from fastrates.report.tabulated_pairs import tabulate_pairs
from fastrates.report.tabulated_rates import DRIFT, EXPONENTIAL_VERDICTS, tabulate_rates, tabulate_tunings
from fastrates.report.tabulated_risks import tabulate_risks
from fastrates.report.wording import METRIC_NAMES
from fastrates.results.wording import SOURCES, VERDICTS


@cache
def _templates() -> Environment:
    loader = PackageLoader("fastrates.report", "")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def render(template: str, **values: Any) -> str:
    glossary = {"verdicts": VERDICTS, "exponential": EXPONENTIAL_VERDICTS, "sources": SOURCES, "drift": DRIFT}
    return _templates().get_template(template).render(glossary=glossary, **values)


def overview(subject: Subject) -> dict[str, Any]:
    """What both the page and a notebook show of a study."""
    return {
        "name": subject.study["name"],
        "setting": subject.setting,
        "tolerance": subject.tolerance,
        "partial": subject.partial,
        "findings": list(findings(subject)),
        "rates": tabulate_rates(subject),
        "risks": tabulate_risks(subject),
        "differences": tabulate_pairs(subject),
    }


def page(studies: list[tuple[xr.Dataset, dict[str, bytes]]]) -> str:
    """The page of these datasets, each with its PNG figures by file name."""
    sections = [_section(Subject(dataset), figures) for dataset, figures in studies]
    return render("page.html", studies=sections, versions=json.loads(studies[0][0].attrs["versions"]))


def _section(subject: Subject, figures: dict[str, bytes]) -> dict[str, Any]:
    shown = [
        (stem, caption, b64encode(image).decode())
        for kind, caption in CAPTIONS.items()
        for stem in file_names(kind)
        if (image := figures.get(f"{stem}.png"))
    ]
    return overview(subject) | {
        "other_rates": [
            tabulate_rates(subject, metric) for metric in METRIC_NAMES if metric != "excess_risk"
        ],
        "tunings": tabulate_tunings(subject),
        "figures": [figure for figure in shown if figure[0] in CAPTIONS],
        "further": [figure for figure in shown if figure[0] not in CAPTIONS],
        "resolved": yaml.safe_dump(
            subject.study, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    }
