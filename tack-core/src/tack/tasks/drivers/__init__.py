"""Drivers execute programs. They know nothing of graphs or of the planner."""
