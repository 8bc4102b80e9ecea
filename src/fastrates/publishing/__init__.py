"""From stored replicates to the files of each study, without harm to a finished result or a foreign file."""
