"""The suite as one would write it without this project: the floor for its speed."""
