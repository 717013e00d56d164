"""What the server answers: the page's own routes, the public API and the health check."""
