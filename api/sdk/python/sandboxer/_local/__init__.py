"""Work on the files and programs of this machine. Paths are bytes, since a name can be any."""
