"""Running a trained model on camera frames, the same way in the car and at the gate."""
