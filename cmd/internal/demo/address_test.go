package demo

import (
	"net"
	"testing"
)

func TestTheDemoTakesTheUsualAddressOnlyToStayAndIfItIsFree(t *testing.T) {
	taken, err := net.Listen("tcp", freePort)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	const free = "localhost:0"
	for _, test := range []struct {
		demo        demo
		usual, want string
	}{
		{demo{stay: true}, free, free},
		{demo{stay: true}, taken.Addr().String(), freePort},
		{demo{}, free, freePort},
		{demo{stay: true, listen: "given:1"}, free, "given:1"},
	} {
		if got := test.demo.address(test.usual); got != test.want {
			t.Errorf("%+v beside %s: got %s, want %s", test.demo, test.usual, got, test.want)
		}
	}
}
