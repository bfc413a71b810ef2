package backoffotel

import (
	"context"
	"errors"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func retryReason(err error) string {
	switch _, hinted := backoff.Hint(err); {
	case polling(err):
		return "not_done"
	case hinted:
		return "hint"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	default:
		return "error"
	}
}

// polling sees ErrNotDone as the loop does: through plain wrappers, and not in an inner loop that gave up.
func polling(err error) bool {
	return err != nil && (err == backoff.ErrNotDone || polling(errors.Unwrap(err))) //nolint:errorlint // errors.Is would look further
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
