rule figures:
    """Draw a study's figures as PDF and PNG. Every study has that of the risk, and the others as they apply."""
    input:
        AGGREGATED,
        manifest=agenda.manifest,
    output:
        RISK_FIGURE + ".pdf",
        report(RISK_FIGURE + ".png", category="{study}"),
    log:
        f"{agenda.folder}/studies/{{study}}.figures.log",
    wildcard_constraints:
        study=STUDY,
    localrule: True
    run:
        publish("figures", input.manifest, log[0])


rule report:
    """Write the tables of every study, and report.html."""
    input:
        agenda.each(RISK_FIGURE + ".png"),
        manifest=agenda.report,
    output:
        report(agenda.page, category="All studies"),
        agenda.tables(),
    log:
        f"{agenda.folder}/report.log",
    localrule: True
    run:
        publish("report", input.manifest[0], log[0])
