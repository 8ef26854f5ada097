"""What each node does by itself must not read the whole cluster's rows."""

import time

import pytest
from harness.cluster import create_on
from harness.common import eventually

pytestmark = [pytest.mark.alone, pytest.mark.full]
ROWS = 6000


def hold_searches(database):
    database.execute("""
        CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER hold BEFORE UPDATE ON search FOR EACH ROW
          WHEN (OLD.is_wanted AND NOT NEW.is_wanted) EXECUTE FUNCTION skip()""")
    busy = "SELECT 1 FROM search WHERE rests_until_ns > now_ns()"
    eventually(lambda: not database.rows(busy), "the last search has ended")


def test_nodes_tidy_up_without_reading_the_sandboxes_of_others(cluster):
    a, _, _ = cluster
    create_on(a)
    cluster.fill_up_to(ROWS)
    database = cluster.database
    database.execute("UPDATE sandboxes SET node = 'elsewhere' WHERE serial > 1; ANALYZE sandboxes")
    # No search may start, since that one does read them all.
    hold_searches(database)
    counted = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables "
    counted += "WHERE relid = 'sandboxes'::regclass"

    def restart_and_count():
        """A session reports its counts at the latest when it ends."""
        sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'sbxd'"
        database.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM ({sessions}) s")
        found = database.rows(counted)[0][0]
        eventually(lambda: len(database.rows(sessions)) == 6, "each has tidied up and collected")
        cluster.wait_until_ready()
        return found

    before = restart_and_count()
    assert restart_and_count() - before < ROWS


def test_a_search_that_has_to_wait_is_not_forgotten(cluster):
    a, b, _ = cluster
    a.post(box := create_on(a), "snapshots", 201, name="kept")
    eventually(lambda: b.call("GET", "/v1/snapshots/kept")["inBucket"], "it is uploaded")
    a.delete(box)
    b.wait_until_purged()
    hold_searches(cluster.database)
    b.call("DELETE", "/v1/snapshots/kept", status=204)
    time.sleep(3)  # until every node has asked and been put off
    assert cluster.bucket.chunks()
    cluster.database.execute("DROP TRIGGER hold ON search")
    eventually(lambda: not cluster.bucket.chunks(), "its objects are deleted")
