package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/novasched/novasched/test/harness"
)

// must is for making keys, which fails only with the machine.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// access is a way to guard a server: its configuration, and the flags that do and do not get in.
type access struct {
	config       string
	right, wrong []string
}

func byPassword(*testing.T) access {
	return access{"authorization {user: me, password: s3cret}",
		[]string{"--user", "me", "--password", "s3cret"}, []string{"--user", "me", "--password", "s3cret2"}}
}

func byToken(*testing.T) access {
	return access{"authorization {token: s3cret}", []string{"--token", "s3cret"}, []string{"--token", "s3cret2"}}
}

func byNKey(t *testing.T) access {
	flags := func(user nkeys.KeyPair) []string {
		return []string{"--nkey", harness.WriteFile(t, "user.nk", string(must(user.Seed()))+"\n")}
	}
	user := must(nkeys.CreateUser())
	return access{fmt.Sprintf("authorization {users: [{nkey: %s}]}", must(user.PublicKey())), flags(user), flags(must(nkeys.CreateUser()))}
}

func byCredentialsFile(t *testing.T) access {
	operator := must(nkeys.CreateOperator())
	system := must(nkeys.CreateAccount())
	account := must(nkeys.CreateAccount())
	flags := func(account nkeys.KeyPair) []string {
		user := must(nkeys.CreateUser())
		token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
		return []string{"--creds", harness.WriteFile(t, "user.creds", string(must(jwt.FormatUserConfig(token, must(user.Seed())))))}
	}
	systemClaims, claims := jwt.NewAccountClaims(must(system.PublicKey())), jwt.NewAccountClaims(must(account.PublicKey()))
	claims.Limits.DiskStorage = jwt.NoLimit
	config := fmt.Sprintf("operator: %s\nresolver: MEMORY\nsystem_account: %s\nresolver_preload {%[2]s: %s, %s: %s}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		systemClaims.Subject, must(systemClaims.Encode(operator)), claims.Subject, must(claims.Encode(operator)))
	return access{config, flags(account), flags(must(nkeys.CreateAccount()))}
}

// byCertificate uses one self-signed certificate as the authority's, the server's and the client's.
func byCertificate(t *testing.T) access {
	write := func(kind string, content []byte) string {
		return harness.WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert := write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)))
	key := write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
	return access{
		fmt.Sprintf("tls {cert_file: %q, ca_file: %[1]q, key_file: %q, verify: true, timeout: 30}", cert, key),
		[]string{"--tlsca", cert, "--tlscert", cert, "--tlskey", key}, []string{"--tlsca", cert},
	}
}

func byHandshakeFirst(t *testing.T) access {
	a := byCertificate(t)
	return access{strings.Replace(a.config, "}", ", handshake_first: true}", 1), append(a.right, "--tlsfirst"), append(a.wrong, "--tlsfirst")}
}

func TestOnlyTheRightCredentialsGetIn(t *testing.T) {
	t.Parallel()
	for name, guard := range map[string]func(*testing.T) access{
		"a password": byPassword, "a token": byToken, "an NKey": byNKey, "a credentials file": byCredentialsFile,
		"a certificate": byCertificate, "a certificate before any greeting": byHandshakeFirst,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := guard(t)
			args := []string{"--nats-config", harness.WriteFile(t, "nats.conf", a.config), "--log-level", "debug"}
			if a.right[0] == "--creds" { // only an operator's accounts can admit the worker
				args = append(args, a.right...)
			}
			first := harness.Serve(t, args...)
			second := harness.Join(t, first.URL, a.right...)
			hosts := []string{"hosts", "--format", "json", "--nats", first.URL}
			expectExit(t, 0, "", slices.Concat(hosts, a.right)...)
			expectExit(t, 1, "cannot connect", hosts...)
			said := expectExit(t, 1, "cannot connect", slices.Concat(hosts, a.wrong)...).Stderr +
				expectExit(t, 1, "connecting to NATS", slices.Concat([]string{"serve", "--nats", first.URL}, a.wrong)...).Stderr
			if all := said + first.Log() + second.Log(); strings.Contains(all, "s3cret") {
				t.Errorf("a secret is printed:\n%s", all)
			}
		})
	}
}

func TestASecretMayComeInTheURLOrTheEnvironmentAndIsNeverPrinted(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t, "--user", "me", "--password", "s3cret", "--subject-prefix", "east")
	url := func(password string) string { return strings.Replace(first.URL, "//", "//me:"+password+"@", 1) }
	second := harness.Join(t, url("s3cret"), "--log-level", "debug")
	expectExit(t, 0, "", "NATS_URL="+first.URL, "NATS_USER=me", "NATS_PASSWORD=s3cret", "NOVASCHED_SUBJECT_PREFIX=east", "hosts")
	said := expectExit(t, 1, first.URL, "NATS_URL="+url("s3cret2"), "hosts").Stderr +
		expectExit(t, 1, first.URL, "NATS_URL="+url("s3cret2"), "serve").Stderr
	first.Restart()
	second.WaitReady()
	if all := said + first.Log() + second.Log(); strings.Contains(all, "s3cret") {
		t.Errorf("a secret is printed:\n%s", all)
	}
}
