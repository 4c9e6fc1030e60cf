"""A worker is the process that loads a workload and times it, at the engine's requests.

A run starts many workers, so the modules that each one loads keep clear of slow imports: typing,
dataclasses, json and re together cost more than the interpreter's own start.
"""
