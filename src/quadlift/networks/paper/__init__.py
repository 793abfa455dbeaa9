"""The training of Goyal and Benner (arXiv 2111.12995), on their convolutional autoencoder."""
