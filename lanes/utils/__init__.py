"""What every part needs: errors and checks, text, files, threads, and watching long work."""
