"""PTX instruction forms, their inputs, and a real GPU's results for them."""
