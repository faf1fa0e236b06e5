"""Throwaway authorities and certificates for loopback servers, made with openssl."""
import subprocess
import time

# For a daemon that runs in the directory of the certificates.
TLS = ["--web.tls-cert-file=server.crt", "--web.tls-key-file=server.key"]

# The issuer, what the key may be used for, and the days of validity.
ISSUED = {"server": ("ca", "serverAuth", 2), "client": ("ca", "clientAuth", 2),
          "expired": ("ca", "clientAuth", 0), "foreign": ("other-ca", "clientAuth", 2)}


def make_certificates(directory):
    """Writes NAME.crt and NAME.key for ca, other-ca and each of ISSUED."""
    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=directory, check=True, capture_output=True)

    def request(name, options):
        openssl(f"req -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                f"-subj /CN={name} -keyout {name}.key {options}")

    for name in ("ca", "other-ca"):
        request(name, "-x509 -addext basicConstraints=critical,CA:true "
                      f"-addext keyUsage=critical,keyCertSign -out {name}.crt")
    for name, (issuer, purpose, days) in ISSUED.items():
        request(name, f"-addext subjectAltName=IP:127.0.0.1 -addext extendedKeyUsage={purpose} "
                      "-out request")
        openssl(f"x509 -req -in request -copy_extensions copy -CA {issuer}.crt "
                f"-CAkey {issuer}.key -days {days} -out {name}.crt")
    time.sleep(1.02 - time.time() % 1)  # 0 days end with this second; OpenSSL 3.5 takes no fewer
    return directory
