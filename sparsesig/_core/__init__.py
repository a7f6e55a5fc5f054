"""What every other package shares: array intake, compilation, threads, progress and warnings."""
