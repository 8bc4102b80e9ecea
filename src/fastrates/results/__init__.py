"""The dataset of a study, and the means, rates and verdicts drawn from it."""
