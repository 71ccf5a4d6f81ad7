"""Other methods, on the inputs, rewards and evaluation that our agents get."""
