rule simulate:
    """Draw, fit and measure, and write one Zarr store for each (estimator, α, β, d, n, seed)."""
    output:
        touch(SIMULATED),
    wildcard_constraints:
        run=schedule.run,
    threads: schedule.threads
    resources:
        mem_mb=schedule.megabytes,
        runtime=schedule.minutes,
    run:
        perform(output[0], threads)
