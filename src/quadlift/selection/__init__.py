"""Race the families on one validation, choose the winner, and train it on everything."""
