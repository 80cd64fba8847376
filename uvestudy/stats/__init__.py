"""Statistics as pure functions on tables."""
