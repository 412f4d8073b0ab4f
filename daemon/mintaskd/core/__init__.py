"""The request, the daemon's jobs and sockets, and calls to the kernel."""
