"""Threads and files. Nothing here knows about radiology."""
