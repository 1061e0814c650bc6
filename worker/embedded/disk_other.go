//go:build !linux

package embedded

import "github.com/nats-io/nats-server/v2/server"

func diskSize(string) int64 { return server.JetStreamMaxStoreDefault }
