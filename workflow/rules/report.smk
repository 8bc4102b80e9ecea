rule figures:
    """Draw a study's figures as PDF and PNG."""
    input:
        AGGREGATED,
    output:
        touch(DRAWN),
    wildcard_constraints:
        run=schedule.run,
        study=schedule.stale,
    localrule: True
    run:
        perform(output[0])


rule report:
    """Write the tables of every study, and report.html."""
    input:
        schedule.report_inputs,
    output:
        schedule.report_files,
    localrule: True
    params:
        python=sys.executable,
    shell:
        "{params.python:q} -P -m fastrates.running.tickets {input[0]:q}"
