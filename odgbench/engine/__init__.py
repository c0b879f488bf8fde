"""Training and scoring. Importing any module here imports torch."""
