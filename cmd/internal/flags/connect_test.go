package flags

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/worker/config"
)

// parse takes leading NAME=value words as the whole environment. test/e2e makes real connections.
func parseConnection(t *testing.T, words ...string) (*Connection, *cobra.Command) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "NATS_") || strings.HasPrefix(name, "NOVASCHED_") {
			t.Setenv(name, "")
		}
	}
	for ; len(words) > 0 && !strings.HasPrefix(words[0], "-"); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv(name, value)
	}
	flags, command := new(Connection), &cobra.Command{Use: "test"}
	flags.Bind(command)
	if err := command.ParseFlags(words); err != nil {
		t.Fatal(err)
	}
	return flags, command
}

func TestAFlagOutweighsItsVariableAndThatTheDefault(t *testing.T) {
	const variables = "NATS_URL=nats://a:1 NOVASCHED_SUBJECT_PREFIX=east NATS_TOKEN=x "
	for words, want := range map[string]string{
		"":        "nats://127.0.0.1:4222 nova ",
		variables: "nats://a:1 east x",
		variables + "--nats b:2 --subject-prefix west --token y": "b:2 west y",
		"--user token-as-in-the-nats-cli":                        "nats://127.0.0.1:4222 nova token-as-in-the-nats-cli",
	} {
		t.Run(want, func(t *testing.T) {
			flags, _ := parseConnection(t, strings.Fields(words)...)
			options, err := flags.Options()
			if err != nil {
				t.Fatal(err)
			}
			var client nats.Options
			for _, option := range options {
				if err := option(&client); err != nil {
					t.Fatal(err)
				}
			}
			if got := flags.URL() + " " + string(flags.Prefix()) + " " + client.Token; got != want {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestHelpShowsNoSecret(t *testing.T) {
	_, command := parseConnection(t, "NATS_URL=nats://a:s3cret@b", "NATS_TOKEN=s3cret", "NATS_PASSWORD=s3cret", "NATS_USER=s3cret")
	if help := command.UsageString(); strings.Contains(help, "s3cret") || !strings.Contains(help, "NATS_PASSWORD") {
		t.Error(help)
	}
}

func TestAMistakeIsNamedAndShowsNoSecret(t *testing.T) {
	user, _ := nkeys.CreateUser()
	seed, _ := user.Seed()
	seedFile, junk := filepath.Join(t.TempDir(), "seed"), filepath.Join(t.TempDir(), "junk")
	for file, content := range map[string][]byte{seedFile: seed, junk: []byte("s3cret")} {
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct{ words, want string }{
		"a URL with a bad port":            {"--nats nats://a:s3cret@b:port", "--nats: must be like"},
		"a password with a slash":          {"NATS_URL=nats://a:1/s3cret@b", "NATS_URL: must be like"},
		"a token with a comma":             {"--nats nats://s3cret,x@b", "percent-encoded"},
		"a URL of another protocol":        {"--nats http://s3cret@b", "must begin with nats://"},
		"a prefix with a wildcard":         {"--subject-prefix a.*", "--subject-prefix: must hold no"},
		"a password without a user":        {"NATS_PASSWORD=s3cret", "NATS_PASSWORD needs --user"},
		"a token and a user":               {"NATS_TOKEN=s3cret --user a", "--user and NATS_TOKEN exclude"},
		"two keys":                         {"--creds a --nkey b", "--creds and --nkey exclude"},
		"a seed in place of its file":      {"--nkey " + string(seed), "the name of a file"},
		"a seed in place of credentials":   {"--creds " + seedFile, "must hold a user's JWT"},
		"a file that holds no seed":        {"--nkey " + junk, "must hold a user's NKey seed"},
		"a missing file":                   {"--tlsca " + junk + ".pem", "no such file"},
		"a file that holds no certificate": {"--tlsca " + junk, "failed to parse root certificate"},
		"a certificate without its key":    {"--tlscert " + junk, "given together"},
	} {
		t.Run(name, func(t *testing.T) {
			flags, _ := parseConnection(t, strings.Fields(c.words)...)
			_, err := flags.Options()
			if !config.IsMistake(err) || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want a usage error with %q", err, c.want)
			}
			if text := err.Error() + flags.Servers(); strings.Contains(text, "s3cret") || strings.Contains(text, string(seed)) {
				t.Errorf("a secret is in %q", text)
			}
		})
	}
}

func FuzzAPasswordNeverShowsInServers(f *testing.F) {
	for _, around := range []string{"", "@", ":", "/", "1/", "1?", "1#", "1,", ",", "%", "%2F", " ", "[", "@x,"} {
		f.Add(around, "")
		f.Add("", around)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(after, "://") {
			t.Skip("that may be two well-formed URLs")
		}
		flags := Connection{url: setting{given: "nats://user:" + before + "s3cret" + after + "@host:4222"}}
		if got := flags.Servers(); strings.Contains(got, "s3cret") {
			t.Errorf("%q shows as %q", flags.URL(), got)
		}
	})
}

func TestARefusedConnectionSaysWhatToTry(t *testing.T) {
	guarded, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: "right", NoLog: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	guarded.Start()
	defer guarded.Shutdown()
	if !guarded.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	selfSigned := httptest.NewTLSServer(nil)
	defer selfSigned.Close()
	for advice, words := range map[string][]string{
		"check --creds": {"--nats", guarded.ClientURL(), "--token", "wrong"},
		"with --tlsca":  {"--nats", "tls://" + selfSigned.Listener.Addr().String(), "--tlsfirst"},
	} {
		flags, _ := parseConnection(t, words...)
		if _, err := flags.Connect(nats.Timeout(time.Minute)); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("the error is %v, which lacks %q", err, advice)
		}
	}
}
