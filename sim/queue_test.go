package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQueueYieldsEventsInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var q queue
	var pending []event
	for step := range 5000 {
		// It grows and shrinks in turn, and few distinct values make many ties.
		if growing := step/250%2 == 0; len(pending) == 0 || growing == (random.IntN(4) > 0) {
			e := event{time.Duration(random.IntN(20)), eventKind(random.IntN(3)), random.Int32N(5)}
			q.push(e)
			pending = append(pending, e)
			continue
		}
		slices.SortFunc(pending, func(a, b event) int {
			return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.kind, b.kind), cmp.Compare(a.actor, b.actor))
		})
		if got := q.pop(); got != pending[0] {
			t.Fatalf("step %d: got %v, want %v", step, got, pending[0])
		}
		pending = pending[1:]
	}
}
