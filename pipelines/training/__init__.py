"""Training: recipes say what to learn, one loop learns it, Ray Train runs the loop."""
