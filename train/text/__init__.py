"""Training of the networks that write."""
