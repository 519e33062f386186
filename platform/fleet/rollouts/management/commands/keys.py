from argparse import ArgumentParser
from pathlib import Path

from django.core.management.base import BaseCommand
from django.utils import timezone

from fleet.accounts import audit
from fleet.rollouts import metadata, selectors
from fleet.rollouts.signing import ONLINE_ROLES
from fleet.vehicles.management.tables import table


class Command(BaseCommand):
    help = "Show or rotate the keys that sign what cars install, or take the root key offline."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action")
        rotate = actions.add_parser("rotate", help="replace the three online keys")
        rotate.add_argument("--root", action="store_true", help="replace the root key too")
        rotate.add_argument("--new-root-key", type=Path, metavar="FILE", help="replace it, and keep the new one here")
        renew = actions.add_parser("renew", help="give the root two more years")
        for each in (rotate, renew):
            each.add_argument("--root-key", type=Path, metavar="FILE", help="the root key, if it is offline")
        offline = actions.add_parser("offline", help="move the root key off this machine")
        offline.add_argument("file", type=Path, metavar="FILE", help="a new file, as on a removable disk")

    def handle(
        self,
        *,
        action: str | None,
        root: bool = False,
        root_key: Path | None = None,
        new_root_key: Path | None = None,
        file: Path | None = None,
        **options: object,
    ) -> None:
        keyring = metadata.open_keyring()
        if file:
            keyring.take_root_offline(file)
            audit.record(None, "took the root key offline for", selectors.plan())
            self.stdout.write(f"The root key is in {file} alone. Keep a copy: without it, each car must enrol again.")
        elif action:
            roles = [*ONLINE_ROLES, *(["root"] if root or new_root_key else [])] if action == "rotate" else []
            keyring.next_root(timezone.now(), rotate=roles, root_key=root_key, new_root_key=new_root_key)
            done = "rotated the keys of" if roles else "renewed the root of"
            audit.record(None, done, selectors.plan(), detail=", ".join(roles))
            self.stdout.write(f"Cars follow at their next check-in. Back {keyring.folder} up again.")
        newest = keyring.newest()
        self.stdout.write(f"Root {newest.version} holds until {newest.expires:%Y-%m-%d}.")
        places = dict.fromkeys(ONLINE_ROLES, "here") | {"root": "offline" if keyring.root_is_offline else "here"}
        rows = [(role, newest.roles[role].keyids[0][:16], place) for role, place in places.items()]
        self.stdout.write(table(("ROLE", "KEY", "KEPT"), rows))
