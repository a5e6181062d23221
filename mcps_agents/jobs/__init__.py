"""Running work side by side, in threads, in processes or on any executor."""
