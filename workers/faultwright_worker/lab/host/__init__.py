"""What all the runs of one lab host share: its inventory, its rigs' locks and their commands."""
