"""The parts of `schedule-instructions`."""
