"""Redfish's two reset actions: sending one, telling what came of it, and putting the power back."""
