"""What every other floor shares: array intake, compilation, threads, progress and warnings."""
