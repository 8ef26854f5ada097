"""What the clients have been told, and so what the daemon may hold."""

from dataclasses import dataclass, field

from simulation.register import Register, now

# A marker is written to each, and only the first is synced.
SYNCED, UNSYNCED, IN_MEMORY = PLACES = ("/mark", "/late", "/run/mark")


@dataclass(eq=False)
class Origin:
    """What a new sandbox or snapshot starts from. An unanswered request may have made it or not."""

    name: str
    markers: set
    policies: set
    parent: "Box" = None
    id: str = None

    @classmethod
    def copy(cls, name, box, began):
        return cls(name, box.marker.since(began), box.policy.since(began), box)


@dataclass(eq=False)
class Box:
    id: str
    name: str
    parent: "Box"
    marker: Register
    policy: Register
    state: Register = field(default_factory=lambda: Register(["running"]))
    exists: Register = field(default_factory=lambda: Register([True]))
    given_up: set = field(default_factory=set)  # the places whose loss a client has asked for

    @classmethod
    def born(cls, origin):
        markers, policies = Register(origin.markers), Register(origin.policies)
        return cls(origin.id, origin.name, origin.parent, markers, policies)

    def may_lose(self, faults):
        """A shortage or a daemon's crash costs nothing. A monitor that fails takes its memory."""
        is_harmed = faults.by_machine[self.id] & {"failure", "death"}
        own = {UNSYNCED, IN_MEMORY} if is_harmed else self.given_up
        return own | (self.parent.may_lose(faults) if self.parent else set())

    def may_be_in(self, faults):
        met = faults.by_machine[self.id]
        states = self.state.since(now())
        states |= {"paused", "stopped"} if met & {"shortage", "failure", "death"} else set()
        return states | ({"crashed"} if met & {"failure", "death"} else set())
