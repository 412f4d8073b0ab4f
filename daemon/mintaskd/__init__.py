"""The daemon: holds a task to a verdict and runs it in a box. It knows no policy."""
