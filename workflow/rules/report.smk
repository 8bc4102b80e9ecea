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
    params:
        job=JOB,
    shell:
        "exec {params.job:q} figures {input.manifest:q} &> {log:q}"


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
    params:
        job=JOB,
    shell:
        "exec {params.job:q} report {input.manifest:q} &> {log:q}"
