"""Recognises a file or folder and reads it into a Run."""
