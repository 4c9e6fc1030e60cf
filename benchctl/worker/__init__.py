"""What runs inside a worker.

A run starts many workers, so the modules that each one loads keep clear of slow imports: typing,
dataclasses, json and re together cost more than the interpreter's own start.
"""
