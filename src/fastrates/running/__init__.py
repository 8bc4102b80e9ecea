"""Running a study file: what is left to do, who does it, and how it survives an interruption."""
