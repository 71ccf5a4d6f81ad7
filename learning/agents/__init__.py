"""Agents: the update rules, each with its config and its policy."""
