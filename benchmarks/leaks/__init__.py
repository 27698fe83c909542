"""What a coordinator can learn of patients. `python -m benchmarks.leaks` runs every part, or those named."""
