"""The blind pool, each coder's quadruples, and the consensus."""
