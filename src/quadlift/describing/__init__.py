"""Put the winner into the user's units, and measure what its summary, bands and filter need."""
