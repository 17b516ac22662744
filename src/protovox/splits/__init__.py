"""What must stay on one side of a test, and folds that keep it there."""
