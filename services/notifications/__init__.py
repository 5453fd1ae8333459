"""Daily notifications. `setup` is for administrators, `digest` writes a message, and `channels` sends it."""
