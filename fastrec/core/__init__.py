"""What every part shares: image intake, result types, model files and threads."""
