"""The subcommands of `fastrates`, one to a file."""
