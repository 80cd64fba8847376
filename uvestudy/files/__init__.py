"""The one image loader and the one table reader."""
