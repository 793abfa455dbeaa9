"""Ways of learning an autoencoder and its operators from data."""
