"""Reports on their way out."""
