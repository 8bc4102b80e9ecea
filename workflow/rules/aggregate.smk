rule aggregate:
    """Gather a study's replicates into results.zarr, and fit its rates."""
    input:
        manifest=agenda.manifest,
        receipts=agenda.receipts,
    output:
        touch(AGGREGATED),
    log:
        f"{agenda.folder}/studies/{{study}}.aggregate.log",
    wildcard_constraints:
        study=STUDY,
    localrule: True
    params:
        job=JOB,
    shell:
        "exec {params.job:q} aggregate {input.manifest:q} &> {log:q}"
