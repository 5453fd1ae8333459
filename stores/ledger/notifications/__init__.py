"""Daily notifications, and their messages that wait to be delivered."""
