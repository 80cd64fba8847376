"""Measures as pure functions on images."""
