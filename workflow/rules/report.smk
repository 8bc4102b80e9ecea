rule figures:
    """Draw a study's figures as PDF and PNG."""
    input:
        paths.inputs,
        AGGREGATED,
    output:
        touch(DRAWN),
    log:
        f"{paths.folder}/studies/{{study}}.figures.log",
    wildcard_constraints:
        study=STUDY,
    localrule: True
    run:
        publish("figures", input[0], log[0])


rule figure_files:
    """Name the figure of the risk, which every study has, so that other rules can depend on it."""
    input:
        DRAWN,
    output:
        RISK_FIGURE + ".pdf",
        report(RISK_FIGURE + ".png", category="{study}"),
    wildcard_constraints:
        study=STUDY,
    localrule: True


rule report:
    """Write the tables of every study, and report.html."""
    input:
        expand(RISK_FIGURE + ".png", study=paths.studies),
        manifest=paths.report,
    output:
        touch(REPORTED),
    log:
        f"{paths.folder}/report.log",
    localrule: True
    run:
        publish("report", input.manifest[0], log[0])


rule report_files:
    """Name the tables and report.html, so that other rules can depend on them."""
    input:
        REPORTED,
    output:
        report(PAGE_FILE, category="All studies"),
        TABLE_FILES,
    localrule: True
