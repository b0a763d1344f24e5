"""Stage 3: calibration of votes with a label noise model."""
