"""Keeping the steps of copies from changing anything outside the copies."""
