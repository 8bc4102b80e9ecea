rule aggregate:
    """Gather a study's stores into results.zarr, and fit its rates."""
    input:
        schedule.batches_of,
    output:
        touch(AGGREGATED),
    wildcard_constraints:
        run=schedule.run,
        study=schedule.stale,
    localrule: True
    run:
        perform(output[0])
