"""What a daemon that is quiet holds without a reason."""

import os


def orphans(daemon):
    """In words. It is for a daemon with one account."""
    host, data = daemon.host, daemon.host.data
    states = {each["id"]: each["state"] for each in daemon.sandboxes()}
    snapshots = {each["id"] for each in daemon.snapshots()}
    rows = {row[0] for row in daemon.sql("SELECT id FROM sandboxes")}
    with host.changed:
        monitors = {name: each.state for name, each in host.monitors.items()}
        bare = {name for name, each in host.monitors.items() if not each.guest} - {*states}
        slots = {*host.net.slots}
    spares = monitors.keys() - states.keys()  # those that are made ahead of a request
    live = {name for name, state in states.items() if state in ("running", "paused")}

    def names_in(folder):
        return {name[:16] for name in os.listdir(data / folder)} - spares

    found = [
        f"{what}: {sorted(actual - wanted)} too many, {sorted(wanted - actual)} missing"
        for what, actual, wanted in [
            ("monitors", monitors.keys() - spares, live),
            ("slots", slots, live | spares - bare),
            ("sockets", names_in("run"), live),
            ("folders", names_in("pool/sandboxes"), {*states}),
            ("rows", rows, {*states}),
            ("snapshots' folders", names_in("pool/snapshots"), snapshots),
        ]
        if actual != wanted
    ]
    found += [
        f"{name} is {state}, and its monitor {monitors.get(name)}"
        for name, state in states.items()
        if state not in ("stopped", "crashed") and monitors.get(name) != state
    ]
    ready = daemon.call("GET", "/v1/status")["ready"]
    if ready != {"monitors": len(bare), "sandboxes": len(spares - bare)}:
        found.append(f"of the monitors {sorted(spares)}, the daemon knows of {ready}")
    return found
