package service

import (
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/replies"
)

// forbidden says whether replying would let a caller publish, with the worker's
// permissions, to the server's API or to a subject of ours.
func (s *Service) forbidden(replyTo string) bool {
	if !replies.Forbidden(s.prefix, replyTo) {
		return false
	}
	s.complain(slog.LevelWarn, "will not reply to a subject of the server's or the scheduler's", "reply", replyTo)
	return true
}

// encoded is a reply without an error, which the decider has encoded already.
type encoded []byte

func failureOf(message any) *messages.Error {
	if reply, ok := message.(*messages.Reply); ok {
		return reply.Error
	}
	return nil
}

// reply sends a message, and returns the error that it holds.
func (s *Service) reply(to string, encoding messages.Encoding, message any) *messages.Error {
	failure := failureOf(message)
	if to == "" {
		return failure
	}
	msg := nats.Msg{Subject: to}
	var err error
	if payload, isEncoded := message.(encoded); isEncoded {
		msg.Data = payload
	} else {
		msg.Data, err = encoding.Marshal(message)
	}
	if failure != nil {
		msg.Header = replies.ErrorHeader(failure)
	}
	if err == nil {
		err = s.nc.PublishMsg(&msg)
	}
	if err != nil && s.nc.IsConnected() {
		s.complain(slog.LevelError, "a reply could not be sent", "cause", err)
		if failure == nil {
			failure = messages.Errorf(messages.Unavailable, "the reply could not be sent: %v", err)
			return s.reply(to, encoding, &messages.Reply{Error: failure})
		}
	}
	return failure
}
