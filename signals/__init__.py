"""Accelerometer logs, the windows cut from them, and the simulator that imitates them."""
