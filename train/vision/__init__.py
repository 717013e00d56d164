"""Training of the networks that see pixels."""
