"""Stimuli, the 3×3 sample, blocks, participants and their answers."""
