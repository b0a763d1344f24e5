"""Fine-tunes the pi head on marks, and computes the false-alarm probability p."""
