# Jobs run in threads that share one pool of warm workers. A process for each would cost over a second.
force-use-threads: true
scheduler: greedy
scheduler-subsample: 16
max-jobs-per-timespan: 100000/1s

# A failed job lets the others finish.
keep-going: true

# fastrates holds the lock and knows what has finished, so Snakemake need not remember or ask.
nolock: true
rerun-incomplete: true
rerun-triggers: mtime
drop-metadata: true
