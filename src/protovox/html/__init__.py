"""What every page shares: the frame, the charts and the audio player."""
