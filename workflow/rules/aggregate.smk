rule aggregate:
    """Gather a study's replicates into results.zarr, and fit its rates."""
    input:
        paths.inputs,
    output:
        touch(AGGREGATED),
    log:
        f"{paths.folder}/studies/{{study}}.aggregate.log",
    wildcard_constraints:
        study=STUDY,
    localrule: True
    run:
        publish("aggregate", input[0], log[0])
