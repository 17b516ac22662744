"""What `fit`, `predict`, `verify`, `benchmark` and `FewShotClassifier` share."""
