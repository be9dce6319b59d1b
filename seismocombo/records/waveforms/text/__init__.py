"""Readers of text formats, one per module. Each `read_channels` returns a loader for every channel."""
