package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/workload"
)

// object is a JSON or MessagePack map of a peer's API.
type object = map[string]any

// size is what a peer's node offers, or what its pod or job asks for.
type size struct{ cpus, mb, gb int64 }

// The peers get the fleet and the requests of `novasched bench`. A node offers what that host has free.
var peerWorkload = workload.Workload{Seed: 1}

func freeOn(host int) size {
	r := peerWorkload.Report(host)
	return size{4*r.VCPUs - r.VCPUsUsed, r.MemoryMB - r.MemoryMBUsed, r.LocalGB - r.LocalGBUsed}
}

func askedBy(request int) size {
	f := peerWorkload.Request(request).Flavor
	return size{f.VCPUs, f.MemoryMB, f.RootGB}
}

// peerProgram finds a program on PATH, and names the package that has it otherwise.
func (b *bench) peerProgram(name, pkg string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		b.Fatalf("%v; conda-forge has it in the package %s", err, pkg)
	}
	return path
}

// peerAPI calls a server that this run started on loopback.
type peerAPI struct {
	url, token string
}

// The servers make their own throw-away certificates.
var peerClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: peerWidth,
}}

// call is a GET without a body, and a POST with one.
func (api peerAPI) call(path string, body any) ([]byte, error) {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		method, payload = http.MethodPost, []byte(asJSON(body))
	}
	request, err := http.NewRequest(method, api.url+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if api.token != "" {
		request.Header.Set("Authorization", "Bearer "+api.token)
	}
	response, err := peerClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %.300s", path, response.Status, content)
	}
	return content, err
}

func (api peerAPI) post(path string, body any) error {
	_, err := api.call(path, body)
	return err
}

func (b *bench) waitForAPI(api peerAPI, path string) {
	harness.Eventually(b, api.url+path+" answers", func() bool {
		_, err := api.call(path, nil)
		return err == nil
	})
}

// pollPeer asks rarely, because each answer costs the peer CPU time.
func (b *bench) pollPeer(what string, holds func() bool) {
	harness.Eventually(b, what, func() bool {
		time.Sleep(200 * time.Millisecond)
		return holds()
	})
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // maps of strings and numbers cannot fail
	return string(text)
}

const peerWidth = 8

// each does count things, a few at a time.
func (b *bench) each(count int, do func(n int) error) {
	var all errgroup.Group
	all.SetLimit(peerWidth)
	for n := range count {
		all.Go(func() error { return do(n) })
	}
	b.check(all.Wait())
}

// peerProgress is how far a peer has come, and the CPU time of all its processes.
type peerProgress struct {
	at     time.Time
	placed float64
	cpu    time.Duration
}

func progressOf(placed float64, processes ...*harness.Process) peerProgress {
	p := peerProgress{at: time.Now(), placed: placed}
	for _, process := range processes {
		p.cpu += cpuTime(process.PID())
	}
	return p
}

// peerRate is what a peer did between two moments.
type peerRate struct{ perSecond, cpuMicros float64 }

func (p peerProgress) since(before peerProgress) peerRate {
	placed := p.placed - before.placed
	return peerRate{placed / p.at.Sub(before.at).Seconds(), float64((p.cpu - before.cpu).Microseconds()) / placed}
}

// againstPeer is called once the peer has ended. It returns how many times as fast one worker is, and the figures behind that.
func (b *bench) againstPeer(peer peerRate) (times float64, from string) {
	ours := b.steady()
	return ours.Placements.PerSecond / peer.perSecond, text("%.0f against %.0f a second; CPU time with the store: %.0f against %.0f µs each",
		ours.Placements.PerSecond, peer.perSecond, ours.busiestMicros, peer.cpuMicros)
}
