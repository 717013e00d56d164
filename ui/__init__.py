"""The reading room: a Gradio page, and the routes that its scripts call."""
