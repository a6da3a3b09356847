"""The names of a site's subjects and streams, and who may use which."""

from dataclasses import dataclass

from device.schema.site import BrokerAccess

HUB = "hub"


@dataclass(frozen=True)
class Subjects:
    """A door's ID is random and unknown to other doors, so they cannot even name its subjects."""

    site_id: str

    @property
    def stream(self) -> str:
        return f"doorvault-{self.site_id}"

    def user(self, party: str) -> str:
        """`party` is a door's ID or HUB."""
        return f"doorvault-{self.site_id}-{party}"

    def to_hub(self, door_id: str) -> str:
        return f"doorvault.{self.site_id}.stored.from.{door_id}"

    def to_door(self, door_id: str) -> str:
        return f"doorvault.{self.site_id}.stored.to.{door_id}"

    @property
    def stored(self) -> str:
        return f"doorvault.{self.site_id}.stored.>"

    def delivered(self, party: str, connection: str = "*") -> str:
        """Where the party's consumer delivers what the stream holds for it."""
        return f"doorvault.{self.site_id}.delivered.{party}.{connection}"

    def pull(self, party: str) -> str:
        return f"$JS.API.CONSUMER.MSG.NEXT.{self.stream}.{party}"

    def commands(self, door_id: str) -> str:
        """No stream stores this subject."""
        return f"doorvault.{self.site_id}.commands.{door_id}"

    @property
    def inbox(self) -> str:
        return f"doorvault.{self.site_id}.inbox"


def broker_users(access: BrokerAccess) -> list[dict[str, object]]:
    """The `users` of nats-server's `authorization`: the hub, and each door with its own subjects alone."""
    subjects = Subjects(access.site_id)
    stream, everything = subjects.stream, f"doorvault.{access.site_id}.>"
    api = [f"$JS.API.*.*.{stream}", f"$JS.API.*.*.{stream}.>", f"$JS.API.*.*.*.{stream}.>", f"$JS.ACK.{stream}.>"]
    parties = [(HUB, access.passwords[0], [everything, *api], [everything])]
    parties += [
        (
            door,
            password,
            [subjects.to_hub(door), subjects.pull(door), f"$JS.ACK.{stream}.{door}.>"],
            [subjects.delivered(door), subjects.commands(door)],
        )
        for door, password in sorted(access.door_passwords.items())
    ]
    return [
        {
            "user": subjects.user(party),
            "password": password,
            "permissions": {"publish": publish, "subscribe": subscribe},
        }
        for party, password, publish, subscribe in parties
    ]
