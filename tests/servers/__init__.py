"""Loopback stand-ins for outside services, reached through their real clients."""
