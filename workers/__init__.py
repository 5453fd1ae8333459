"""The Celery app, its schedule and the stages of work that it runs."""
