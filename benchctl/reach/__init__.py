"""What differs between two built revisions, and whether a case's run can have met it."""
