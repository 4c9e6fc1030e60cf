"""Workloads whose inputs benchctl makes, and the judge that holds their outputs against the reference's."""
