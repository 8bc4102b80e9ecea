# `update` keeps Snakemake from deleting a file before its successor is written.


rule figures:
    """Draw a study's figures as PDF and PNG. Every study has that of the risk, and the others as they apply."""
    input:
        AGGREGATED,
        manifest=agenda.manifest,
    output:
        update(RISK_FIGURE + ".pdf"),
        report(update(RISK_FIGURE + ".png"), category="{study}"),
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
        report(update(agenda.page), category="All studies"),
        [update(table) for table in agenda.tables()],
    log:
        f"{agenda.folder}/report.log",
    localrule: True
    run:
        publish("report", input.manifest[0], log[0])
