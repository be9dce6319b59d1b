"""One module per command. Each defers its heavy imports to `run_command`, so that --help stays fast."""
