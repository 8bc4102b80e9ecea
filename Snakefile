# From here Snakemake finds profiles/default.
include: "workflow/Snakefile"
