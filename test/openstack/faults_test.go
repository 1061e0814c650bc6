//go:build openstack

package openstack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/novasched/novasched/test/harness"
)

// quickSweeps shortens the time for which an idle claim is spared.
const quickSweeps = "[DEFAULT]\nrpc_response_timeout = 2\n"

func faults(c cloud) {
	c.run("Nova can still cast once nova-scheduler has stopped", casts)
	c.run("malformed messages and an unknown RPC version", badMessages)
	c.run("an unknown database version and wrong passwords", badConfiguration)
	c.run("TLS, several broker hosts and quorum queues", secureQuorum)
	c.run("nothing leaks for good", leaks)
	c.run("a disabled cell", disabledCell)
	c.run("a bridge that cannot decide leaves its calls to others", handsBack)
	c.run("two bridges outlast restarts", restarts)
}

// placed sends a call that must get a host, and returns the instance.
func (c cloud) placed(caller *Caller) string {
	c.Helper()
	answer, instance := c.call(caller, nil)
	c.expect("failure", answer.Failure, "")
	c.expect("holds something on its host", c.holds(instance)[answer.Result[0][0].Data.Host] != nil, true)
	return instance
}

// casts follows the canary, which ran while nova-scheduler did. No scheduler runs now.
func casts(c cloud) {
	c.expect("the exchange", c.Caller(c.T, "").Declare(c.T, func(channel *amqp.Channel) error {
		return channel.ExchangeDeclarePassive("scheduler_fanout", "fanout", false, true, false, false, nil)
	}), nil)
	c.aggregate("north")
}

func badMessages(c cloud) {
	bridge, caller := c.Serve(c.T, ""), c.Caller(c.T, "")
	for _, body := range []string{"", "{", c.Password, `{"oslo.version":"2.0","oslo.message":"[\"` + c.Password + `\"]"}`, strings.Repeat("[", 1<<20)} {
		c.expect("sending", caller.SendRaw([]byte(body)), nil)
	}
	for _, change := range []func(Call){
		func(call Call) { call["method"] = c.Password },
		func(call Call) { call["args"] = c.Password },
		func(call Call) { call.Spec()["is_bfv"] = c.Password },
		func(call Call) { call["args"].(JSON)["instance_uuids"] = []string{"../resource_providers"} },
	} {
		answer, _ := c.call(caller, change)
		c.expectIn(answer.Failure, "MalformedMessage")
	}
	answer, _ := c.call(caller, func(call Call) {
		call.Spec()["flavor"].(JSON)["nova_object.data"].(JSON)["extra_specs"] = JSON{"hw:numa_nodes": "many"}
	})
	c.expectIn(answer.Failure, "NoValidHost", "cannot be honoured", "hw:numa_nodes")
	c.expectIn(c.novasched("events", "refused", "--since", "1h", "--nats", bridge.URL), "hw:numa_nodes")
	c.placed(caller)
	answer, _ = c.call(caller, func(call Call) { call["version"] = "5.0" })
	c.expectIn(answer.Failure, "UnsupportedVersion")
	c.expect("exit code", bridge.Wait(), 1)
	c.expectIn(bridge.Log(), "a call has version 5.0, and only 4.5 is known")
	c.expect("the log holds the password", strings.Contains(bridge.Log(), c.Password), false)
}

func badConfiguration(c cloud) {
	for conf, want := range map[string]string{
		"[api_database]\nconnection = mysql+pymysql://lab:sesame@" + c.Address(Database) + "/nova_api": "the API database: Error 1045",
		"[DEFAULT]\ntransport_url = rabbit://lab:sesame@" + c.Address(Rabbit) + "/":                    "refuses the account of transport_url",
		"[placement]\npassword = sesame": "Keystone refuses the account",
	} {
		bridge := c.Launch(c.T, "serve", conf)
		c.expect("exit code", bridge.Wait(), 2)
		c.expectIn(bridge.Log(), want)
		c.expect("the log holds the password", strings.Contains(bridge.Log(), "sesame"), false)
	}
	bridge, version := c.Serve(c.T, ""), c.sql("SELECT version_num FROM nova_cell2.alembic_version")
	c.Cleanup(func() { c.sql("UPDATE nova_cell2.alembic_version SET version_num = '" + version + "'") })
	c.sql("UPDATE nova_cell2.alembic_version SET version_num = 'f00f00f00f00'")
	c.expect("exit code", bridge.Wait(), 1)
	c.expectIn(bridge.Log(), `the cell cell2: this novasched does not know that version of Nova's database: "f00f00f00f00"`)
	c.novasched("openstack", "sync", "--config", c.Conf, "--out", "-", "--allow-database-version", "f00f00f00f00")
}

// leaveOldQueue makes the queue that an earlier release left, which was not durable.
// RabbitMQ denies such a queue from 4.3 on, so it is permitted just for that moment.
func (c cloud) leaveOldQueue() {
	if c.Debian == "testing" {
		c.Lab.Run(c.T, "rabbitmqctl", "eval", "application:set_env(rabbit, permit_deprecated_features, #{transient_nonexcl_queues => true}).")
		defer c.Lab.Run(c.T, "rabbitmqctl", "eval", "application:unset_env(rabbit, permit_deprecated_features).")
	}
	c.expect("declaring", c.Caller(c.T, "spare").Declare(c.T, func(channel *amqp.Channel) error {
		if _, err := channel.QueueDelete("scheduler_fanout_novasched", false, false, false); err != nil {
			return err
		}
		_, err := channel.QueueDeclare("scheduler_fanout_novasched", false, false, false, false, amqp.Table{"x-max-length": int64(0)})
		return err
	}), nil)
}

func secureQuorum(c cloud) {
	account := ":" + c.Password + "@"
	c.leaveOldQueue()
	bridge := c.Serve(c.T, fmt.Sprintf(`[DEFAULT]
transport_url = rabbit://bridge%[1]s%[2]s,bridge%[1]s%[3]s/spare
[oslo_messaging_rabbit]
ssl = true
ssl_ca_file = %[4]s
rabbit_quorum_queue = true
[api_database]
connection = mysql+pymysql://lab%[1]s%[5]s/nova_api?charset=utf8&ssl_ca=%[4]s
`, account, harness.FreeAddress(c.T), c.Address(RabbitTLS), c.Cert, c.Address(Database)))
	caller := c.Caller(c.T, "spare")
	c.placed(caller)
	c.expect("a right is lacking", strings.Contains(bridge.Log(), "cannot keep the exchange"), false)
	c.expect("declaring as oslo.messaging does", caller.Declare(c.T, func(channel *amqp.Channel) error {
		if err := channel.ExchangeDeclare("nova", "topic", true, false, false, false, nil); err != nil {
			return err
		}
		_, err := channel.QueueDeclare("scheduler", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
		return err
	}), nil)
}

func leaks(c cloud) {
	// The proxy kills the bridge once Placement has stored a claim, and before the bridge hears of it.
	var victim atomic.Pointer[os.Process]
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Address(Placement)})
	proxy.ModifyResponse = func(response *http.Response) error {
		if p := victim.Load(); p != nil && response.Request.Method == http.MethodPut {
			return p.Kill()
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	c.Cleanup(front.Close)
	bridge, caller := c.Serve(c.T, quickSweeps+"[placement]\nendpoint_override = "+front.URL), c.Caller(c.T, "")
	process, _ := os.FindProcess(bridge.PID())
	victim.Store(process)
	call, interrupted := c.newCall(nil)
	c.expect("sending", caller.Send(call), nil)
	bridge.Wait()
	victim.Store(nil)
	c.expect("allocations after the kill", len(c.holds(interrupted)), 1)

	stale, late := c.newCall(func(call Call) { call["_context_timestamp"] = "2020-01-01T00:00:00.000000" })
	c.expect("sending", caller.Send(stale), nil)
	c.until("the call waits in the queue", func() bool {
		var queue amqp.Queue
		_ = caller.Declare(c.T, func(channel *amqp.Channel) (err error) {
			queue, err = channel.QueueDeclarePassive("scheduler", false, false, false, false, nil)
			return err
		})
		return queue.Messages == 1
	})
	bridge.Start()
	answer, err := caller.Wait(stale)
	c.expectIn(fmt.Sprint(answer.Failure, err), "waited in the scheduler's queue")

	call, abandoned := c.newCall(func(call Call) { call["_reply_q"] = "gone" })
	c.expect("sending", caller.Send(call), nil)
	c.until("both allocations are freed", func() bool { return strings.Count(bridge.Log(), "freed an allocation") == 2 })
	c.expect("allocations", []int{len(c.holds(interrupted)), len(c.holds(late)), len(c.holds(abandoned))}, []int{0, 0, 0})
}

func disabledCell(c cloud) {
	c.bridge = c.Serve(c.T, "")
	s := c.create(JSON{"availability_zone": "west"})
	c.Cleanup(func() { c.sql("UPDATE nova_api.cell_mappings SET disabled = 0") })
	c.sql("UPDATE nova_api.cell_mappings SET disabled = 1 WHERE name = 'cell2'")
	c.refused(1, JSON{"availability_zone": "west"}, "TraitsFilter left") // the filter of zones may come before or after it
	c.expectPlaced(c.act(s, "migrate", nil), "VERIFY_RESIZE")
}

// handsBack freezes a bridge's NATS, so that the bridge takes a call before it notices.
func handsBack(c cloud) {
	nats := harness.NATS(c.T, "")
	cutOff, caller := c.Serve(c.T, "", "--nats", nats.URL), c.Caller(c.T, "")
	nats.Signal(syscall.SIGSTOP)
	call, instance := c.newCall(func(call Call) {
		call["_timeout"] = 1
		delete(call, "_context_timestamp") // so that it is never late
	})
	c.expect("sending", caller.Send(call), nil)
	beat, err := caller.Next(call)
	c.expect("the first reply is a heartbeat", []any{beat.Ending, err}, []any{false, nil})
	c.bridge = c.Serve(c.T, "")
	nats.Kill()
	answer, err := caller.Wait(call)
	c.expect("the answer", []any{answer.Failure, err, len(c.holds(instance))}, []any{"", nil, 1})
	c.expectIn(cutOff.Log(), "handed a call back")
	for range 4 {
		c.placed(caller)
	}
	status, _ := cutOff.Get("/readyz")
	c.expect("its readiness, and the consumers", []int{status, caller.Consumers(c.T)}, []int{http.StatusServiceUnavailable, 1})
}

func restarts(c cloud) {
	nats := harness.NATS(c.T, "")
	bridges := []*harness.Process{c.Serve(c.T, "", "--nats", nats.URL), c.Serve(c.T, "", "--nats", nats.URL)}
	caller := c.Caller(c.T, "")
	// Each call is sent while its service is away, and waits in the queue.
	outlast := func(stop, start func()) {
		stop()
		call, instance := c.newCall(func(call Call) { call["_timeout"] = 600 })
		c.expect("sending", caller.Send(call), nil)
		c.until("no bridge consumes", func() bool { return caller.Consumers(c.T) == 0 })
		start()
		answer, err := caller.Wait(call)
		c.expect("the answer", []any{answer.Failure, err, len(c.holds(instance))}, []any{"", nil, 1})
	}
	outlast(nats.Kill, nats.Restart)
	for _, service := range []string{"placement", "db"} {
		outlast(func() { c.Lab.Run(c.T, "stop", service) }, func() { c.Lab.Run(c.T, "start", service) })
	}
	c.Lab.Run(c.T, "stop", "rabbit")
	c.until("a bridge without its broker is not ready", func() bool {
		status, _ := bridges[0].Get("/readyz")
		return status == http.StatusServiceUnavailable
	})
	c.Lab.Run(c.T, "start", "rabbit")
	for _, bridge := range bridges {
		Ready(c.T, bridge)
	}
	caller = c.Caller(c.T, "")
	c.placed(caller)
	c.placed(caller)
	for _, bridge := range bridges {
		c.expectIn(bridge.Log(), " placed ")
		c.expect("it takes the other for a stranger", strings.Contains(bridge.Log(), "another journal"), false)
		c.expect("exit code", bridge.Stop(), 0)
	}
}
