"""From a file to a validated, expanded and merged document."""
