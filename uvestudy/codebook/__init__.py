"""Quadruples and the taxonomy that they are drawn from."""
