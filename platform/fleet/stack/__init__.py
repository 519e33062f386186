"""The services that `fleetloop serve` runs on one machine."""
