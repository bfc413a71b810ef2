package backoffotel

import (
	"context"
	"errors"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func retryReason(err error) string {
	switch _, hinted := backoff.Hint(err); {
	case err == backoff.ErrNotDone: //nolint:errorlint // as in the loop, only the bare value means polling
		return "not_done"
	case hinted:
		return "hint"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	default:
		return "error"
	}
}

func giveUpReason(reason error) string {
	switch {
	case errors.Is(reason, backoff.ErrAttempts):
		return "attempts"
	case errors.Is(reason, backoff.ErrMaxElapsed):
		return "max_elapsed"
	case errors.Is(reason, backoff.ErrMaxHint):
		return "max_hint"
	case errors.Is(reason, gate.ErrBudgetEmpty):
		return "budget_empty"
	case errors.Is(reason, gate.ErrBreakerOpen):
		return "breaker_open"
	case errors.Is(reason, context.DeadlineExceeded): // backoff.ErrDeadline too
		return "deadline"
	case errors.Is(reason, context.Canceled):
		return "canceled"
	default: // a gate may refuse with any error
		return "other"
	}
}
