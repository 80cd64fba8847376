"""Measures as pure functions on images."""

DEFAULT_NETWORK = "microsoft/resnet-50"
