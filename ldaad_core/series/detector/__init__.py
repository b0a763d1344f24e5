"""The VAE with its pi head: network, training, calibration and scoring."""
