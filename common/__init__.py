"""What every other package needs: names, whole files and progress."""
