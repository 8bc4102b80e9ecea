# For `snakemake` in the checkout. A workflow's profile overrides the user's, so this one sets only three flags.

# fastrates holds the lock and knows what has finished, so Snakemake need not ask after a kill.
nolock: true
rerun-incomplete: true

# In threads, the rules share warm workers.
force-use-threads: true
