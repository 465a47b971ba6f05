"""Gemmini accelerator design: find the lowest energy-delay product for each layer of ResNet-50."""
