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
    params:
        job=JOB,
    shell:
        "exec {params.job:q} simulate {input:q} {threads} {REMOTE} &> {log:q}"
