"""Turning what a program gave cuDNN into cases: from its log as it runs, or from saved text."""
