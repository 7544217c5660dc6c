"""The record of a test, the identity of its failures, run folders and known issues."""
