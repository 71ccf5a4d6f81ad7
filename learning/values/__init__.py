"""Value functions: from a state to one weight for each action tile."""
