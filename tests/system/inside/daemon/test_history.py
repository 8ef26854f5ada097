"""With monitoring off, what was typed is not kept."""

from harness.sandbox import Sandbox

HISTORIES = [
    "/home/later/.bash_history",
    "/srv/late/.unheard_of_history",
    "/root/.histfile",
    "/root/.local/share/fish/fish_history",
    "/root/.ipython/profile_default/history.sqlite",
    "/root/.tool/history",
    "/work/.Rhistory",
]
DATA = [
    "/root/order_history",
    "/root/.conda/envs/a/conda-meta/history",
    "/root/.tool/history.py",
    "/work/.migration_history",
]


def write_all(box, paths):
    box.sh(f"""for path in {" ".join(paths)}; do
        mkdir -p ${{path%/*}}; echo typed >$path.tmp; cat $path.tmp >>$path; rm $path.tmp; done""")


def typed_files(box):
    return set(box.sh("grep -rl typed /root /home /srv /work").split())


def test_no_history_is_kept_for_later_users_or_under_other_names(daemon):
    box = Sandbox(daemon)
    write_all(box, ["/root/.earlier_history", "/home/user/.config/tool/history.txt", *DATA])
    (copy,) = daemon.fork(box.id, monitoring=False)
    box.id = copy
    box.sh("echo late:x:77:77::/srv/late:/bin/sh >>/etc/passwd")
    write_all(box, HISTORIES)
    box.sh("echo typed >/root/new; mv /root/new /root/.renamed_history")
    assert typed_files(box) == set(DATA)
