"""PTX instruction forms, their inputs, and what a real GPU makes of them."""
