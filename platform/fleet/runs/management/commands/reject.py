from fleet.runs.management.deciding import DecidingCommand


class Command(DecidingCommand):
    help = "Reject runs. Their files are kept, and later trainings leave them out."
    accept = False
