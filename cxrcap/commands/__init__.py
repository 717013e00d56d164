"""The command line, one module a command. Each is imported only when it runs."""
