# fastrates run --profile profiles/slurm
# Needs the `slurm` extra. The workflow sets the memory, time and CPUs of each allocation.
executor: slurm
jobs: 100

# Each retry asks for twice the memory and three times the time, and skips the jobs that have finished.
retries: 2
latency-wait: 60

# squeue needs no accounting, and unlike sacct it lets the plugin notice a cancelled job.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10

# If your cluster needs an account or a partition, remove slurm-no-account and name them here.
slurm-no-account: true
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
