// Package demo runs a whole deployment in one process: a NATS server, a worker, the console and simulated nodes.
package demo

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/refusals"
	"github.com/novasched/novasched/worker/web/console"
)

const anyFreePort = "127.0.0.1:0"

// Options says where a demo listens.
type Options struct {
	// Stay says that people will use the demo. It then has a console, and takes the usual addresses if they are free.
	Stay bool
	// Listen and HTTP, unless empty, are the addresses of NATS and of the console.
	Listen, HTTP string
	Access       console.Access
	Logger       *slog.Logger
}

// Demo is a deployment that is running.
type Demo struct {
	// URL is that of NATS. ConsoleURL is empty without Options.Stay.
	URL, ConsoleURL string
	// Dir is a folder that Close deletes.
	Dir string
	// Nodes counts the simulated nodes.
	Nodes int

	// failure gets the error with which the simulated nodes or the console have stopped.
	failure chan error
	// undo holds what Close does, in the order in which things were started.
	undo []func() error
}

// Start returns once the simulated nodes have reported. They keep running until Close.
func Start(ctx context.Context, o Options) (*Demo, error) {
	d := &Demo{failure: make(chan error, 2)}
	if err := d.start(ctx, o); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, o Options) error {
	data, err := os.MkdirTemp("", "novasched-demo-")
	if err != nil {
		return err
	}
	d.Dir = data
	d.undo = append(d.undo, func() error { return os.RemoveAll(data) })

	listen := o.address(o.Listen, strings.TrimPrefix(nats.DefaultURL, "nats://"))
	server, err := embedded.Start(embedded.Options{Listen: listen, DataDir: data, Logger: o.Logger})
	if config.IsMistake(err) {
		return config.Mistakef("--listen %s: the demo needs a loopback HOST:PORT, such as 127.0.0.1:4333", listen)
	}
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() error { server.Stop(); return nil })
	d.URL = server.URL()

	w, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Logger: o.Logger})
	if err != nil {
		return err
	}
	d.undo = append(d.undo, w.Stop)
	if err := w.WaitReady(ctx); err != nil {
		return err
	}
	conn, err := w.Connect()
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() error { conn.Close(); return nil })

	// The scenes begin at once, so the stream must be there before the first refusal.
	store, err := refusals.Open(conn, w.Prefix(), w.Domain())
	if err != nil {
		return err
	}
	if err := store.Ensure(ctx); err != nil {
		return err
	}

	nodes, err := StartNodes(ctx, client.New(conn))
	if err != nil {
		return err
	}
	d.Nodes = len(nodes.nodes)
	d.inBackground(ctx, nodes.Run)
	if !o.Stay {
		return nil
	}
	return d.serveConsole(ctx, w, o)
}

func (d *Demo) serveConsole(ctx context.Context, w *worker.Worker, o Options) error {
	listener, err := console.Listen(o.address(o.HTTP, console.UsualAddress))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	d.undo = append(d.undo, func() error { stop(); return nil })
	source := console.Follow(ctx, console.Deployment{Prefix: w.Prefix(), Connect: w.Connect})
	handler, err := o.Access.Guard(console.New(source), o.HTTP, listener.Addr())
	if err != nil {
		return errors.Join(config.Mistakef("%w", err), listener.Close())
	}
	d.ConsoleURL = console.URL(listener.Addr())
	d.inBackground(ctx, func(ctx context.Context) error { return console.Serve(ctx, listener, handler) })
	return nil
}

// inBackground runs work until ctx ends or Close is called, which waits for it.
func (d *Demo) inBackground(ctx context.Context, work func(context.Context) error) {
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := work(ctx); err != nil && ctx.Err() == nil {
			d.failure <- err
		}
	}()
	d.undo = append(d.undo, func() error {
		stop()
		<-ended
		return nil
	})
}

// Wait returns once ctx has ended, or with the error of a part of the demo that has failed.
func (d *Demo) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-d.failure:
		return err
	}
}

// Close stops everything, and deletes the demo's data.
func (d *Demo) Close() error {
	var failures []error
	for _, undo := range slices.Backward(d.undo) {
		failures = append(failures, undo())
	}
	return errors.Join(failures...)
}

// address returns the given address. Without one, a demo that stays prefers the usual one, where people and the other commands look by default.
func (o Options) address(given, usual string) string {
	if given != "" {
		return given
	}
	if !o.Stay {
		return anyFreePort
	}
	probe, err := net.Listen("tcp", usual)
	if err != nil || probe.Close() != nil {
		return anyFreePort
	}
	return usual
}
