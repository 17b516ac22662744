"""What must stay together: voices, copies, folds."""
