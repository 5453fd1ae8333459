"""The towers, clinical language and the sparse encoder."""
