"""The parts of a machine: where each appears, what it is called, and whose state follows from its own."""
