package embedded

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"math/big"
	"time"
)

// tokenRounds makes each guess of a token costly, since anybody who reaches a member sees its certificate.
// Members of different releases must agree on all that this file computes.
const tokenRounds = 200_000

// secretsOf makes the routes' password and their TLS from the cluster's token. Every member
// makes the same key and certificate, and trusts no other. So the routes are encrypted, both
// ends prove that they know the token, and the token itself never crosses the network.
func secretsOf(token string) (password string, config *tls.Config, err error) {
	stretched, err := pbkdf2.Key(sha256.New, token, []byte("novasched cluster token"), tokenRounds, sha256.Size)
	if err != nil {
		return "", nil, err
	}
	secrets, err := hkdf.Expand(sha256.New, stretched, "routes", 2*ed25519.SeedSize)
	if err != nil {
		return "", nil, err
	}
	key := ed25519.NewKeyFromSeed(secrets[:ed25519.SeedSize])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{clusterName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = clusterName
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return "", nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return hex.EncodeToString(secrets[ed25519.SeedSize:]), &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key}},
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ServerName:   clusterName,
		MinVersion:   tls.VersionTLS13,
	}, nil
}
