"""Robot files: loading, validation, indices, and the scene around the robot."""
