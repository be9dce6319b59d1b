"""The files of an export directory. `export` is the entry point."""
