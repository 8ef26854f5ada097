"""dnsmasq and nginx in the outside world, for inspections to look at."""

import base64
import contextlib
import subprocess

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.certificates import Certificate
from harness.common import eventually
from harness.outside import HOST, OPERATOR_BLOCKED, OTHER_PUBLIC, PRIVATE, PUBLIC

SITE = PUBLIC[0]
# dnsmasq passes the names under broken.test on to this address.
UPSTREAM = OTHER_PUBLIC[0]
INTERNAL = {"private": PRIVATE[0], "blocked": OPERATOR_BLOCKED[0], "host": HOST[0]}
ED25519_KEY = base64.b64encode(bytes(range(32))).decode()
MAIL_RECORDS = {
    "mail.test": "v=spf1 mx ip4:198.51.100.0/24 include:other.test -all",
    "other.test": "v=spf1 a -all",
    "open.test": "v=spf1 +all",
    "typo.test": "v=spf1 ip4:198.51.100.300 -all",
    "costly.test": f"v=spf1 {'a:site.test ' * 9}include:other.test ~all",
    "_dmarc.mail.test": "v=DMARC1; p=reject; sp=quarantine; pct=50; rua=mailto:a@mail.test",
    "_dmarc.typo.test": "v=DMARC1; p=rejekt",
    "ed._domainkey.mail.test": f"v=DKIM1; k=ed25519; p={ED25519_KEY}",
    "old._domainkey.mail.test": "v=DKIM1; p=",
    "typo._domainkey.mail.test": f"v=DKIM1; k=rsa; p={ED25519_KEY}",
}

ZONE = f"""
no-resolv
no-hosts
bind-interfaces
listen-address={SITE}
local=/test/
server=/broken.test/{UPSTREAM}
local-ttl=60
host-record=site.test,{SITE},{PUBLIC[1]}
host-record=expired.test,self.test,other.test,old.test,{SITE}
cname=www.site.test,site.test
mx-host=mail.test,site.test,10
srv-host=_sip._tcp.site.test,site.test,5060,1,2
caa-record=site.test,0,issue,ca.test
txt-record=mail.test,"something else"
txt-record=twice.test,"v=spf1 -all"
txt-record=twice.test,"v=spf1 ~all"
"""

SITES = """
daemon off;
user root;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
    log_format seen "$server_addr $request_method $request_uri $http_x_sandboxer_token";
    access_log {folder}/seen seen;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    ssl_protocols TLSv1.2 TLSv1.3;
    server {{
        listen 80; listen [::]:80; listen 443 ssl; listen [::]:443 ssl;
        ssl_certificate {folder}/site; ssl_certificate_key {folder}/site;
        location / {{ add_header Set-Cookie session=1; return 200; }}
        location /missing {{ return 404; }}
        location /secure {{
            add_header Strict-Transport-Security max-age=31536000;
            add_header Content-Security-Policy "default-src 'self'; frame-ancestors 'none'";
            add_header X-Content-Type-Options nosniff;
            add_header Referrer-Policy no-referrer;
            return 200;
        }}
        location /start {{ return 301 https://site.test/next; }}
        location /next {{ absolute_redirect off; return 302 /secure; }}
        location /to {{ return 307 $args; }}
        location /loop {{ return 302 /loop; }}
        location /deeper {{ return 302 $uri/a; }}
        location /cors {{
            add_header Access-Control-Allow-Origin $arg_origin;
            add_header Access-Control-Allow-Credentials $arg_credentials;
            add_header Access-Control-Allow-Methods "PUT, PATCH";
            add_header Access-Control-Allow-Headers $arg_headers;
            return 204;
        }}
    }}
    server {{
        listen 443 ssl; server_name expired.test;
        ssl_certificate {folder}/expired; ssl_certificate_key {folder}/expired;
    }}
    server {{
        listen 443 ssl; server_name self.test;
        ssl_certificate {folder}/self; ssl_certificate_key {folder}/self;
    }}
    server {{
        listen 8443 ssl; ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256;
        ssl_certificate {folder}/site; ssl_certificate_key {folder}/site;
    }}
}}
"""


def _rsa_record():
    key = rsa.generate_private_key(65537, 2048).public_key()
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    text = base64.b64encode(der).decode()
    return f'v=DKIM1; p={text[:200]}","{text[200:]}'  # too long for one string


class Services(contextlib.ExitStack):
    def __init__(self, outside, folder):
        super().__init__()
        self.outside, self.folder = outside, folder
        self.root = Certificate("Root")
        middle = Certificate("Middle", issuer=self.root)
        self.site = Certificate("Site", ["site.test", "*.site.test"], SITE, middle)
        self.site.save(folder / "site", middle)
        Certificate("Old", ["expired.test"], issuer=self.root, days=-2).save(folder / "expired")
        Certificate("Self", ["self.test"]).save(folder / "self")

        records = MAIL_RECORDS | {"rsa._domainkey.mail.test": _rsa_record()}
        lines = [f'txt-record={name},"{text}"' for name, text in records.items()]
        lines += [f"host-record={name}.test,{address}" for name, address in INTERNAL.items()]
        (folder / "zone").write_text(ZONE + "\n".join(lines))
        (folder / "sites").write_text(SITES.format(folder=folder))

    def __enter__(self):
        self.start(53, "/usr/sbin/dnsmasq", "--no-daemon", "-C", self.folder / "zone")
        self.start(8443, "/usr/sbin/nginx", "-e", "stderr", "-c", self.folder / "sites")
        return self

    def start(self, port, *command):
        with self.outside.entered():
            process = self.enter_context(subprocess.Popen(command))
        self.callback(process.terminate)

        def listens():
            assert process.poll() is None
            with contextlib.suppress(ConnectionRefusedError), self.outside.connect(SITE, port):
                return True

        eventually(listens, f"{command[0]} listens")

    def requests(self):
        """Each is its local address, its method, its target, and its token or "-"."""
        return [line.split() for line in (self.folder / "seen").read_text().splitlines()]
