"""Cloudcast: improve a program that plans the cheapest broadcast between cloud regions."""
