package backoff_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

var invalidPolicies = []struct {
	field  string
	policy backoff.Policy
}{
	{"Attempts", backoff.Policy{Attempts: -1}},
	{"Base", backoff.Policy{Base: -1}},
	{"Cap", backoff.Policy{Cap: -1}},
	{"Slot", backoff.Policy{Slot: -1}},
	{"Slot", backoff.Ethernet(-sec)},
	{"Slot", backoff.Squares(-sec)},
	{"MaxElapsed", backoff.Policy{MaxElapsed: -1}},
	{"AttemptTimeout", backoff.Policy{AttemptTimeout: -1}},
	{"ResetAfter", backoff.Policy{ResetAfter: -1}},
	{"MaxHint", backoff.Policy{MaxHint: math.MinInt64}},
	{"Cap 1s is below Base 2s", backoff.Policy{Base: 2 * sec, Cap: sec}},
	{"Cap", backoff.Policy{Base: 2 * sec, Cap: sec, Jitter: backoff.Decorrelated}},
	{"Cap", backoff.Policy{Growth: backoff.Steps{2 * sec, ms}, Cap: sec}},
	{"Slot", backoff.Policy{Base: ms, Slot: sec}},
	{"Base 500ms is below Slot 1s", backoff.Policy{Slot: sec}},
	{"Growth", backoff.Policy{Growth: backoff.Exponential(0.5)}},
	{"Growth", backoff.Policy{Growth: backoff.Exponential(-2)}},
	{"Growth", backoff.Policy{Growth: backoff.Exponential(math.NaN())}},
	{"Growth", backoff.Policy{Growth: backoff.Exponential(math.Inf(1))}},
	{"Growth", backoff.Policy{Growth: backoff.Polynomial(-1)}},
	{"Steps", backoff.Policy{Growth: backoff.Steps{}}},
	{"Slot", backoff.Policy{Growth: backoff.Steps{ms, sec}, Slot: sec}},
	{"Steps", backoff.Policy{Growth: backoff.Steps{sec, -sec}}},
	{"Jitter", backoff.Policy{Jitter: backoff.Between(1, 0.5)}},
	{"Jitter", backoff.Policy{Jitter: backoff.Between(-0.1, 1)}},
	{"Jitter", backoff.Policy{Jitter: backoff.Between(0, math.NaN())}},
	{"Jitter", backoff.Policy{Jitter: backoff.Between(0, math.Inf(1))}},
	{"Jitter", backoff.Policy{Jitter: 20}},
	{"Jitter", backoff.Policy{Jitter: math.MaxUint64}},

	// Unlimited attempts that would spin.
	{"Cap", backoff.Policy{Attempts: backoff.Forever, Cap: ms - 1}},
	{"Cap", backoff.Policy{MaxElapsed: sec, Cap: ms - 1}},
	{"Base", backoff.Policy{Attempts: backoff.Forever, Base: ms - 1, Growth: backoff.Constant}},
	{"Base", backoff.Policy{Attempts: backoff.Forever, Base: 100, Growth: backoff.Exponential(1)}},
	{"Base", backoff.Policy{Attempts: backoff.Forever, Base: 1, Growth: backoff.Polynomial(0.1)}},
	{"Steps", backoff.Policy{Attempts: backoff.Forever, Growth: backoff.Steps{sec, 0}}},
	{"Jitter", backoff.Policy{Attempts: backoff.Forever, Jitter: backoff.Between(0, 0)}},
	{"Slot", backoff.Policy{Attempts: backoff.Forever, Base: sec, Cap: sec, Slot: sec}},
	{"Slot", backoff.Policy{Attempts: backoff.Forever, Growth: backoff.Steps{sec}, Slot: time.Minute}},
}

func TestInvalidPolicyMakesNoAttempt(t *testing.T) {
	for _, test := range invalidPolicies {
		attempt := func(context.Context) error { t.Errorf("%v made an attempt", test.policy); return nil }
		call := test.policy.Start()
		if call.Wait(t.Context()) {
			t.Errorf("%v: Wait allowed an attempt", test.policy)
		}
		_, marshalErr := test.policy.MarshalText()
		for _, err := range []error{test.policy.Validate(), test.policy.Do(t.Context(), attempt), call.Err(), marshalErr} {
			if !backoff.IsPermanent(err) || !strings.Contains(err.Error(), test.field) {
				t.Errorf("%v: got %v, want a permanent error that names %s", test.policy, err, test.field)
			}
		}
	}
}

// The fast path has a short cut past validation, which must never take an invalid policy.
func TestPropertyDoAgreesWithValidate(t *testing.T) {
	r := rand.New(seeded(10))
	for range 20_000 {
		some := func() time.Duration { return pick(r, 0, 0, 0, 0, 0, -1, 1, sec, backoff.NoLimit) }
		p := backoff.Policy{
			Attempts: pick(r, -1, 0, 3, backoff.Forever), Base: some(), Cap: some(), Slot: some(), MaxHint: some(),
			MaxElapsed: some(), ResetAfter: some(), Jitter: pick(r, 0, 0, 7, backoff.NoJitter),
		}
		if got, want := p.Do(t.Context(), script(nil)), p.Validate(); (got == nil) != (want == nil) {
			t.Fatalf("%#v: Do gives %v and Validate %v", p, got, want)
		}
	}
}

func TestPoliciesOnTheEdgeAreValid(t *testing.T) {
	for _, p := range []backoff.Policy{
		{},
		{Base: sec, Cap: sec},
		{Attempts: 1_000_000, Growth: backoff.Steps{0}},
		{Attempts: 3, MaxElapsed: sec, Base: 1, Cap: 1},
		{Attempts: backoff.Forever, Base: 1},
		{Attempts: backoff.Forever, Cap: ms},
		{Attempts: backoff.Forever, Growth: backoff.Steps{0, ms}},
		{Attempts: backoff.Forever, Base: sec, Cap: sec, Slot: sec, Jitter: backoff.NoJitter},
		{Growth: backoff.Steps{5 * sec}, Slot: sec},
	} {
		if err := p.Validate(); err != nil {
			t.Errorf("%v: %v", p, err)
		}
	}
}
