"""The dashboard's page of nodes, in Chromium, with a sign-in from another node."""

import pytest
from harness.browser import tab_opener
from harness.cluster import create_on, wait_for

pytestmark = [pytest.mark.full, pytest.mark.alone]


def test_a_node_is_drained_and_a_lost_one_removed(cluster):
    a, b, c = cluster
    box = create_on(a, name="moved")
    link = a.output("dashboard").replace(*(n.environment["SANDBOXER_URL"] for n in (a, b)))
    cluster.lose(c)
    with tab_opener() as open_tab:
        tab = open_tab(link)
        tab.follow("Nodes")
        tab.press("Drain a")
        tab.answer("Drain")
        tab.shows("drained")
        wait_for(b, box, node="b", state="running")
        tab.press("Undrain a")
        tab.lacks("drained")
        tab.press("Remove c")
        tab.answer("Remove")
        tab.lacks(c.address)
