"""What fits the lite engine: its phrases, its cue detectors and its scores."""
