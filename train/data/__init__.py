"""Tables of studies and labelled films, and their caches."""
