// Package fault owns the errors whose messages are safe to show to an agent.
package fault

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/mattn/go-sqlite3"
)

// Code says what kind of failure an Error is.
type Code string

// The kinds of failure.
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	Conflict    Code = "conflict"
	Denied      Code = "denied"
	Unavailable Code = "unavailable"
	Internal    Code = "internal"
)

// Error is a failure whose message names the cause and the fix, and holds no secret.
type Error struct {
	Code Code
	err  error
}

// New formats an Error as fmt.Errorf does.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// CodeOf returns Internal for any error that is not an Error, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Internal
}

// Message is what an agent may read of err. Of an unexpected error, that is
// only the fixed text of the operating system or SQLite, or which disk is full.
func Message(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return Text(e)
	}
	if IsDiskFull(err) {
		return fullDisk(err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "the system refused: " + errno.Error()
	}
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		return "the store failed: " + e.Code.Error()
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "the call was cancelled"
	case errors.Is(err, context.DeadlineExceeded):
		return "the call timed out"
	}
	return "internal error; the server's stderr has the cause"
}
