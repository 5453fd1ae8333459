"""The jobs that train a model, build its index version and make that live."""
