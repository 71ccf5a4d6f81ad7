"""Samplers: from action-tile weights and a temperature to an action."""
