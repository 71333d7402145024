"""The pitch, the cameras, and everything that runs in a camera process."""
