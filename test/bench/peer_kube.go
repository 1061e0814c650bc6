package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"regexp"
	"strconv"

	"github.com/novasched/novasched/test/harness"
)

// kube times kube-scheduler on etcd and kube-apiserver. The pods exist before
// the scheduler starts, so only deciding and binding are timed.
func (b *bench) kube() {
	stores, api := b.startKubeAPI()
	b.each(b.natsHosts, func(n int) error {
		room := kubeResources(freeOn(n))
		room["pods"] = "1000"
		return api.post("/api/v1/nodes", object{
			"metadata": object{"name": peerWorkload.Host(n), "labels": object{"kubernetes.io/hostname": peerWorkload.Host(n)}},
			"status":   object{"capacity": room, "allocatable": room, "conditions": []object{{"type": "Ready", "status": "True"}}},
		})
	})
	// With 0 percent kube-scheduler chooses its own sample. Scoring every node is slow, so that gets fewer pods.
	sampling, everyNode := b.kubeSchedules(stores, api, 0, b.pods), b.kubeSchedules(stores, api, 100, b.pods/2)
	kill(stores...)
	times, from := b.againstPeer(sampling)
	b.row(text("one worker against kube-scheduler as it samples, %d nodes", b.natsHosts), times, atLeast(50, "%.0f × its rate"), from)
	times, from = b.againstPeer(everyNode)
	b.row("against kube-scheduler on all nodes", times, atLeast(300, "%.0f × its rate"), from)
}

func kubeResources(s size) object {
	return object{"cpu": fmt.Sprint(s.cpus), "memory": fmt.Sprint(s.mb, "Mi"), "ephemeral-storage": fmt.Sprint(s.gb, "Gi")}
}

func (b *bench) startKubeAPI() (stores []*harness.Process, api peerAPI) {
	clients := "http://" + harness.FreeAddress(b)
	peers := "http://" + harness.FreeAddress(b)
	address := harness.FreeAddress(b)
	etcd := harness.Launch(b, b.peerProgram("etcd", "etcd"), "--data-dir", b.TempDir(),
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	b.check(err)
	keyFile := harness.WriteFile(b, "key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	api = peerAPI{url: "https://" + address, token: rand.Text()}
	host, port, _ := net.SplitHostPort(address)
	server := harness.Launch(b, b.peerProgram("kube-apiserver", "kubernetes-server"), "--etcd-servers="+clients,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none", "--cert-dir="+b.TempDir(),
		"--token-auth-file="+harness.WriteFile(b, "tokens", api.token+",bench,bench,system:masters\n"), "--authorization-mode=AlwaysAllow",
		"--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer="+api.url,
		"--service-cluster-ip-range=10.0.0.0/24", "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0")
	b.waitForAPI(api, "/readyz")
	b.waitForAPI(api, "/api/v1/namespaces/default")
	return []*harness.Process{server, etcd}, api
}

var kubeScheduled = regexp.MustCompile(`(?m)^scheduler_schedule_attempts_total\{.*result="scheduled".*\} (\S+)$`)

// kubeSchedules is timed from the first binding that it sees to the last.
func (b *bench) kubeSchedules(stores []*harness.Process, api peerAPI, percent, pods int) peerRate {
	b.each(pods, func(n int) error {
		return api.post("/api/v1/namespaces/default/pods", object{
			"metadata": object{"name": fmt.Sprint("p", percent, "-", n)},
			"spec":     object{"containers": []object{{"name": "c", "image": "none", "resources": object{"requests": kubeResources(askedBy(n))}}}},
		})
	})
	address := harness.FreeAddress(b)
	host, port, _ := net.SplitHostPort(address)
	scheduler := harness.Launch(b, b.peerProgram("kube-scheduler", "kubernetes-server"), "--config="+b.kubeSchedulerConfig(api, percent),
		"--bind-address="+host, "--secure-port="+port, "--authorization-always-allow-paths=/metrics")
	defer scheduler.Kill()
	reach := func(bound int) (progress peerProgress) {
		b.pollPeer(fmt.Sprint(bound, " pods are bound"), func() bool {
			page, _ := peerAPI{url: "https://" + address}.call("/metrics", nil) // it may not listen yet
			if found := kubeScheduled.FindSubmatch(page); found != nil {
				placed, _ := strconv.ParseFloat(string(found[1]), 64)
				progress = progressOf(placed, append(stores, scheduler)...)
			}
			return progress.placed >= float64(bound)
		})
		return progress
	}
	first := reach(1)
	if first.placed >= float64(pods) {
		b.Fatalf("kube-scheduler had bound all %d pods before it could be timed", pods)
	}
	return reach(pods).since(first)
}

// kubeSchedulerConfig lifts the limit on the scheduler's calls, which is 50 a second by default.
func (b *bench) kubeSchedulerConfig(api peerAPI, percent int) string {
	kubeconfig := harness.WriteFile(b, "kubeconfig", asJSON(object{
		"apiVersion": "v1", "kind": "Config", "current-context": "bench",
		"users":    []object{{"name": "bench", "user": object{"token": api.token}}},
		"clusters": []object{{"name": "bench", "cluster": object{"server": api.url, "insecure-skip-tls-verify": true}}},
		"contexts": []object{{"name": "bench", "context": object{"cluster": "bench", "user": "bench"}}},
	}))
	return harness.WriteFile(b, "scheduler", asJSON(object{
		"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
		"leaderElection": object{"leaderElect": false}, "percentageOfNodesToScore": percent,
		"clientConnection": object{"kubeconfig": kubeconfig, "qps": 100_000, "burst": 100_000},
	}))
}
