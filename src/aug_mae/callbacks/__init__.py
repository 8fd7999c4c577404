"""What runs beside training: the schedule, the probe, monitors and writers."""
