"""The output folder: the stores of jobs, the datasets of studies, and the record of what is ours."""
