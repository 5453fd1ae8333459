"""The command line, the supervisor behind `radkin up`, and the demo feed."""
