"""Whether an upgrade is safe: the gate, its page, and the nightly run."""
