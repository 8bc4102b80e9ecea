"""What the workflow, the command line and `fastrates.run` need around the core."""
