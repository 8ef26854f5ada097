"""Several daemons on fake hosts, with a real PostgreSQL."""
