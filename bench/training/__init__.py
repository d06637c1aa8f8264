"""The one torch training loop and what torch models share. Importing any of it imports torch."""
