"""Draws the practice faces as lit reliefs. `python -m uvestudy.practice.drawing` redraws the shipped files."""
