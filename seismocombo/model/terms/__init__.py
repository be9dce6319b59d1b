"""Optional terms that make the ergodic composite specific to a station or a location."""
