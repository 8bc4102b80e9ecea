# From here Snakemake finds profiles/default.
include: "workflow/Snakefile"


rule default:
    input:
        rules.all.input,
    localrule: True
