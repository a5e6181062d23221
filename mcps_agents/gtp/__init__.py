"""The Go Text Protocol, version 2: outside engines as agents, and our agents as engines."""
