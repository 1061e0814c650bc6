package demo

import (
	"net"
	"testing"
)

func TestTheDemoTakesTheUsualAddressOnlyToStayAndIfItIsFree(t *testing.T) {
	taken, err := net.Listen("tcp", anyFreePort)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	const free = "localhost:0"
	for _, test := range []struct {
		stay               bool
		given, usual, want string
	}{
		{true, "", free, free},
		{true, "", taken.Addr().String(), anyFreePort},
		{false, "", free, anyFreePort},
		{true, "given:1", free, "given:1"},
	} {
		if got := (Options{Stay: test.stay}).address(test.given, test.usual); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
