package novaconf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestURLsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"rabbit://a:b@h1:5671,c:d@h2/":                      "{rabbit [{a b h1 5671} {c d h2 }]  map[]}",
		"rabbit://a:b@h1,h2//":                              "{rabbit [{a b h1 } {  h2 }] / map[]}",
		"rabbit://a:p%40ss%2F100%@[fd00::1]:5672/%2F?ssl=1": "{rabbit [{a p@ss/100% fd00::1 5672}] / map[ssl:[1]]}",
		"mysql+pymysql://nova:a/b#c?d@db/nova?charset=utf8": "{mysql+pymysql [{nova a/b#c?d db }] nova map[charset:[utf8]]}",
		"mysql+pymysql://nova:p@ss@db:3307/nova":            "{mysql+pymysql [{nova p@ss db 3307}] nova map[]}",
		"mysql:///nova?unix_socket=/run/db.sock":            "{mysql [{   }] nova map[unix_socket:[/run/db.sock]]}",
	} {
		if got, err := ParseURL(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "sesame", "rabbit://a:sesame", "rabbit://a:sesame@h:port/"} {
		if _, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestACellsTemplateIsFilledFromTheConfiguration(t *testing.T) {
	filled, err := Fill("{scheme}://{username}:{password}@{hostname2}:{port2}/{path}-cell?{query}", "rabbit://a:p%40 s@h1:1,b:c@[::1]:2/nova?ssl=1")
	if want := "rabbit://a:p%40%20s@[::1]:2/nova-cell?ssl=1"; err != nil || filled != want {
		t.Errorf("got %s, %v", filled, err)
	}
	if _, err := Fill("{scheme}://db/nova", ""); err == nil {
		t.Error("a template was filled from nothing")
	}
}

func TestATemplatesPathHasNoLeadingSlash(t *testing.T) {
	for path, want := range map[string]string{"/": "", "//": "", "//nova": "nova", "/%2F": "%2F", "/nova": "nova"} {
		if filled, err := Fill("rabbit://h/{path}", "rabbit://a:b@h"+path); err != nil || filled != "rabbit://h/"+want {
			t.Errorf("%s: got %s, %v", path, filled, err)
		}
	}
}

func TestAMySQLOptionFileFillsWhatTheURLLeavesOut(t *testing.T) {
	file := filepath.Join(t.TempDir(), "my.cnf")
	text := "[mysqld]\nssl-key=/server.key\n[client]\r\n# ssl-cert=/old\nssl-ca = \"/ca.pem\"\r\nssl\nssl_cert=/file.crt\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	query := map[string]string{"read_default_file": file, "ssl_cert": "/url.crt"}
	options, err := WithDefaultFile(func(name string) string { return query[name] })
	if err != nil || options("ssl_ca") != "/ca.pem" || !options.Bool("ssl") || options("ssl_cert") != "/url.crt" || options("ssl_key") != "" {
		t.Errorf("got %v, ssl_ca %q, ssl_cert %q and ssl_key %q", err, options("ssl_ca"), options("ssl_cert"), options("ssl_key"))
	}
}
