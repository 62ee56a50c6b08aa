"""`longtake retrain`: more training for splats that an artist has edited."""
