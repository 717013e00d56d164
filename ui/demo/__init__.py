"""The public demo: a store for each visitor, which holds no identifiers and expires."""
