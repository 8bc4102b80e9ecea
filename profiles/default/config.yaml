# For `snakemake` in the checkout. A workflow's profile overrides the user's, so it holds only what resuming needs:
# fastrates holds the lock and knows what has finished, so Snakemake need not ask after a kill.
nolock: true
rerun-incomplete: true
