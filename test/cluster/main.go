//go:build unix

// Command cluster runs three members of `novasched serve --cluster` on loopback, until
// Ctrl-C. It builds the program from this module, so run it in the checkout. With
// -cells it runs three separate NATS servers instead, with that many cells and two routers.
// Arguments after the flags go to each worker:
//
//	go run ./test/cluster -port 5222 -- --config nova.conf
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const size = 3

type cluster struct {
	port, routePort, httpPort int
	cells                     int
	data                      string
	workerArgs                []string
}

func main() {
	var c cluster
	flag.IntVar(&c.port, "port", 4222, "the first of three ports for clients")
	flag.IntVar(&c.routePort, "route-port", 6222, "the first of three ports between the servers")
	flag.IntVar(&c.httpPort, "http-port", 9464, "the first of the ports for the workers' and routers' metrics")
	flag.IntVar(&c.cells, "cells", 0, "run this `many` cells, of two workers and one zone each, behind two routers")
	flag.StringVar(&c.data, "data", "", "a `folder` that keeps the stores and logs (default: a temporary one)")
	flag.Parse()
	c.workerArgs = flag.Args()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := c.run(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func addresses(scheme string, first, count int) (list []string) {
	for i := range count {
		list = append(list, fmt.Sprint(scheme, "127.0.0.1:", first+i))
	}
	return list
}

func (c cluster) run(ctx context.Context) error {
	// Otherwise the workers would join whichever NATS server has the port.
	for _, address := range slices.Concat(addresses("", c.port, size), addresses("", c.routePort, size), addresses("", c.httpPort, max(size, len(c.services())))) {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose other ports with -port, -route-port and -http-port", err)
		}
		_ = listener.Close()
	}
	programs, err := os.MkdirTemp("", "novasched-cluster-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(programs) }()
	if c.data == "" {
		c.data = filepath.Join(programs, "data")
	}
	build := exec.CommandContext(ctx, "go", "build", "-pgo=off", "-o", programs, "github.com/novasched/novasched/cmd/novasched")
	if c.cells > 0 {
		build.Args = append(build.Args, "github.com/nats-io/nats-server/v2")
	}
	build.Stderr = os.Stderr
	if err := errors.Join(os.MkdirAll(c.data, 0o700), build.Run()); err != nil {
		return err
	}
	members, err := c.start(programs)
	defer func() {
		for _, m := range slices.Backward(members) {
			m.stop()
		}
	}()
	if err == nil {
		err = waitReady(ctx, members)
	}
	if err == nil {
		err = c.spreadLeaders(ctx)
	}
	if err != nil {
		return err
	}
	for _, m := range members {
		fmt.Printf("%-8s  pid %-7d  %s\n", m.name, m.command.Process.Pid, m.url)
	}
	fmt.Printf("\nLogs are in %s. Ctrl-C stops everything. In another terminal:\n\n  export NATS_URL=%s\n",
		c.data, strings.Join(addresses("nats://", c.port, size), ","))
	<-ctx.Done()
	return nil
}

// start returns those that started, with an error too.
func (c cluster) start(programs string) (members []*member, err error) {
	if c.cells == 0 {
		members = c.embedded(programs)
	} else {
		members, err = c.separate(programs)
	}
	for i, m := range members {
		if err := m.start(c.data); err != nil {
			return members[:i], err
		}
	}
	return members, err
}

// embedded lists the members of a cluster that has no other processes.
func (c cluster) embedded(programs string) (members []*member) {
	routes, token := addresses("", c.routePort, size), rand.Text()
	clients, pages := addresses("", c.port, size), addresses("", c.httpPort, size)
	for i := range size {
		name := fmt.Sprint("member-", i+1)
		args := []string{
			"serve", "--cluster", strings.Join(routes, ","), "--cluster-listen", routes[i],
			"--listen", clients[i], "--http", pages[i], "--data", filepath.Join(c.data, name),
		}
		command := exec.Command(filepath.Join(programs, "novasched"), append(args, c.workerArgs...)...)
		command.Env = append(os.Environ(), "NOVASCHED_CLUSTER_TOKEN="+token)
		members = append(members, &member{name: name, url: "http://" + pages[i], command: command})
	}
	return members
}

// separate lists the NATS servers, and then the cells' workers and the routers.
func (c cluster) separate(programs string) (members []*member, err error) {
	urls := addresses("nats://", c.port, size)
	for i, url := range urls {
		name := fmt.Sprint("nats-", i+1)
		config := filepath.Join(programs, name+".conf")
		text := fmt.Sprintf(`server_name: %s
listen: "127.0.0.1:%d"
jetstream {store_dir: %q, sync_interval: always}
cluster {name: novasched, listen: "127.0.0.1:%d", routes: ["%s"]}
`, name, c.port+i, filepath.Join(c.data, name), c.routePort+i, strings.Join(addresses("nats://", c.routePort, size), `", "`))
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			return nil, err
		}
		members = append(members, &member{name: name, url: url, command: exec.Command(filepath.Join(programs, "nats-server"), "--config", config)})
	}
	services := c.services()
	for i, address := range addresses("", c.httpPort, len(services)) {
		args := slices.Concat(services[i].args, []string{"--nats", strings.Join(urls, ","), "--http", address})
		members = append(members, &member{name: services[i].name, url: "http://" + address, command: exec.Command(filepath.Join(programs, "novasched"), args...)})
	}
	return members, nil
}

// waitReady fails if a member ends first. Later, one may be killed to see what happens.
func waitReady(ctx context.Context, members []*member) error {
	client := http.Client{Timeout: time.Second}
	waiting := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !strings.HasPrefix(m.url, "http://") })
	for ; len(waiting) > 0; time.Sleep(50 * time.Millisecond) {
		for _, m := range members {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-m.ended:
				log, _ := os.ReadFile(m.log)
				return fmt.Errorf("%s ended:\n%s", m.name, log)
			default:
			}
		}
		if response, err := client.Get(waiting[0].url + "/readyz"); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				waiting = waiting[1:]
			}
		}
	}
	return nil
}

type member struct {
	name, url, log string
	command        *exec.Cmd
	ended          chan struct{}
}

func (m *member) start(folder string) error {
	m.log, m.ended = filepath.Join(folder, m.name+".log"), make(chan struct{})
	log, err := os.Create(m.log)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	m.command.Stdout, m.command.Stderr = log, log
	// In a group of its own it misses Ctrl-C, so that the workers can stop before the servers.
	m.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := m.command.Start(); err != nil {
		return err
	}
	go func() {
		_ = m.command.Wait() // the log says why
		close(m.ended)
	}()
	return nil
}

func (m *member) stop() {
	_ = m.command.Process.Signal(os.Interrupt) // it may have ended already
	select {
	case <-m.ended:
	case <-time.After(10 * time.Second):
		_ = m.command.Process.Kill()
		<-m.ended
	}
}
