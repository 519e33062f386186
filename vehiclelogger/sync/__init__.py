"""The car's side of the platform: enrolment, uploads and model updates."""
