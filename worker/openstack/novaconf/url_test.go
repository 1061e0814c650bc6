package novaconf

import (
	"fmt"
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
