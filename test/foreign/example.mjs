// A node and a caller in JavaScript, with nothing but the official NATS client.
// Usage: NATS_URL=nats://127.0.0.1:4222 node example.mjs
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";

const nc = await connect({ servers: process.env.NATS_URL, maxReconnectAttempts: -1 });

// A time-out, "no responders" and Unavailable all mean: send the same message again.
async function call(subject, message) {
  for (let pause = 100; ; pause *= 2) {
    try {
      const reply = (await nc.request(subject, JSON.stringify(message), { timeout: 3000 })).json();
      // JetStream, which acknowledges reports, has numbers for codes.
      if (!["Unavailable", 503].includes(reply.error?.code)) return reply;
      throw new Error(JSON.stringify(reply.error));
    } catch (error) {
      if (pause > 10000) throw error;
      await sleep(pause);
    }
  }
}

// The node.
await call("nova.compute.state.js-1", { host: "js-1", vcpus: 8, memory_mb: 16384 });
await call("nova.compute.heartbeat.js-1", {});

// The caller. The request id makes a retry safe.
for (const [instance, memory_mb] of [["small", 4096], ["huge", 1048576]]) {
  const reply = await call("nova.scheduler.select_destinations", {
    request_id: randomUUID(),
    instance_uuids: [instance],
    flavor: { vcpus: 2, memory_mb },
  });
  console.log(`${instance}: ${reply.error ? reply.error.code : reply.selections[0].host}`);
}
await nc.close();
