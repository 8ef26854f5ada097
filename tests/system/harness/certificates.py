"""A certificate authority for tests."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Certificate:
    """With no names it is an authority, and with no issuer it signs itself."""

    def __init__(self, title, names=(), address=None, issuer=None, days=30):
        now, signer = datetime.datetime.now(datetime.UTC), issuer or self
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
        builder = x509.CertificateBuilder(
            signer.subject,
            self.subject,
            self.key.public_key(),
            x509.random_serial_number(),
            (now - datetime.timedelta(days=90)).replace(tzinfo=None),
            (now + datetime.timedelta(days=days, hours=12)).replace(tzinfo=None),
        ).add_extension(x509.BasicConstraints(not names, None), True)
        if names:
            listed = [x509.DNSName(name) for name in names]
            listed += [x509.IPAddress(ipaddress.ip_address(address))] if address else []
            builder = builder.add_extension(x509.SubjectAlternativeName(listed), False)
        self.signed = builder.sign(signer.key, hashes.SHA256())
        self.pem = self.signed.public_bytes(PEM).decode()
        self.sha256 = self.signed.fingerprint(hashes.SHA256()).hex()

    def save(self, path, *chain):
        form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key = self.key.private_bytes(PEM, form, plain).decode()
        path.write_text("".join([self.pem, *(each.pem for each in chain), key]))
        return path
