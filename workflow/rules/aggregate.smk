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
    run:
        publish("aggregate", input.manifest, log[0])
