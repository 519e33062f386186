from vehiclelogger.cli import main

main()
