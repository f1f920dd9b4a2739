"""Lightning recipes. Run one with `python -m training.<name>`; `--help` lists its options."""
