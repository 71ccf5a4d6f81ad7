"""Temperature controllers: how much an agent explores in each state."""
