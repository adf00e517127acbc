"""How the pocket backbone is trained. `train.py` has the loop, and `terms.py` what it lowers."""
