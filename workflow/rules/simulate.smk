rule simulate:
    """Draw, fit and measure one batch of replicates, and store them in blocks."""
    input:
        MANIFESTS + "/{folder}/batch-{batch}.manifest",
    output:
        touch(MANIFESTS + "/{folder}/batch-{batch}.done"),
    log:
        MANIFESTS + "/{folder}/batch-{batch}.log",
    threads: invocation.threads
    resources:
        mem_mb=invocation.mebibytes,
        runtime=invocation.minutes,
    run:
        simulate(input[0], log[0], threads, workflow.remote_exec)
