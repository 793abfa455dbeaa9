"""Maps between scaled states and the latent state."""
