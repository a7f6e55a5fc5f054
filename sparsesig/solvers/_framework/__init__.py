"""What every algorithm shares: the checked problem, its certificates and the driver."""
