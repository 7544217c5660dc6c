"""The command `upgrade`: both sides, the gate and the page."""
