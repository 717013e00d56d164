"""Starts the reading room."""

from ui.server import main

if __name__ == "__main__":
    main()
