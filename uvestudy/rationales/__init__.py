"""UVE-R: drafting, fusing and validating rationales for training."""
