"""PBNR (Li, Zhang and Malthouse 2023): T5 answers yes or no to a prompt about a user and an article."""
