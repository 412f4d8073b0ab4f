"""Reaching the daemon: its socket, ssh, streams, terminals and signals."""
