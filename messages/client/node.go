package client

import (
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

func readStreamAck(payload []byte) error {
	var ack struct {
		Stream string
		Error  *struct {
			Code        int
			Description string
		}
	}
	switch err := json.Unmarshal(payload, &ack); {
	case err != nil, ack.Error == nil && ack.Stream == "":
		return fmt.Errorf("the acknowledgement is not JetStream's: %.100q", payload)
	case ack.Error == nil:
		return nil
	case ack.Error.Code == http.StatusBadRequest:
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
