"""What is wrong with a recording, found as it arrives."""
