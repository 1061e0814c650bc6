package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/novasched/novasched/messages"
)

// Report publishes a node's report and waits until it is stored. A report that
// the scheduler would drop is not sent: it gets ErrInvalidRequest.
//
// Send one node's reports one after another, or set their UpdatedAt, lest the
// retry of an old report replace a newer one.
func (c *Client) Report(ctx context.Context, report messages.NodeReport) error {
	payload, err := messages.MessagePack.Marshal(&report)
	if err != nil {
		return coded(messages.InvalidRequest, "%w", err)
	}
	if _, err := messages.UnmarshalReport(report.Host, payload); err != nil {
		details, _ := errors.AsType[*messages.Error](err)
		return codedError{details: details}
	}
	return c.retry(ctx, always, func() error {
		answer, err := c.exchange(ctx, c.prefix.Report(report.Host), nil, payload)
		if err != nil {
			return err
		}
		return readStreamAck(answer.Data)
	})
}

// streamAck is JetStream's answer to a message that one of its streams takes.
type streamAck struct {
	Stream string
	Error  *struct {
		Code        int
		ErrCode     int `json:"err_code"`
		Description string
	}
}

// parseStreamAck also says whether the payload is such an answer. No reply of a worker names a stream.
func parseStreamAck(payload []byte) (ack streamAck, isAck bool) {
	isAck = bytes.HasPrefix(payload, []byte("{")) && json.Unmarshal(payload, &ack) == nil && ack.Stream != ""
	return ack, isAck
}

func readStreamAck(payload []byte) error {
	// JetStream calls these bad requests, though they are no fault of the report.
	const accountFull, streamSealed = 10002, 10109
	switch ack, isAck := parseStreamAck(payload); {
	case ack.Error == nil && isAck:
		return nil
	case ack.Error == nil || ack.Error.Code == 0:
		return fmt.Errorf("the acknowledgement is not JetStream's: %.100q", payload)
	case ack.Error.Code == http.StatusBadRequest && ack.Error.ErrCode != accountFull && ack.Error.ErrCode != streamSealed:
		return coded(messages.InvalidRequest, "the journal refused the report: %s", ack.Error.Description)
	default:
		return coded(messages.Unavailable, "the journal did not store the report: %s", ack.Error.Description)
	}
}

// Heartbeat says that a host's service is alive, and waits until that is
// stored. Send one every 10 seconds: a report is no heartbeat.
func (c *Client) Heartbeat(ctx context.Context, host string) error {
	if err := messages.CheckHost(host); err != nil {
		return coded(messages.InvalidRequest, "host: %w", err)
	}
	return c.retry(ctx, always, func() error {
		answer, err := c.exchange(ctx, c.prefix.Heartbeat(host), nil, nil)
		if err != nil {
			return err
		}
		return c.readReply(answer, nil)
	})
}
