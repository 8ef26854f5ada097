"""Clients that work on the same sandboxes while faults are injected, and a model to judge by."""
