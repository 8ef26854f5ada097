"""All that lies beneath the daemon, played in this process over the real protocols.

It is for the daemon's rules, and does not imitate Linux. Its guests outlive a daemon that is
killed, and a test can fail, stall or crash at each of its steps.
"""
