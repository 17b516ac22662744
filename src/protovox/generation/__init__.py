"""Commands that make speech: `augment` and `wavegan`."""
