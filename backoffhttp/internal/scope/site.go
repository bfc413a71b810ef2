package scope

import (
	"time"

	"github.com/backoff/backoff"
)

// A siteLimit joins the sections of a host whose successes keep coming between 503s. That is the sign of nginx's
// limit_req for a whole site, where the attempts of separate pacers collide at any rate.
type siteLimit struct {
	collisions float64 // successes that followed a 503 in their section, less what other successes have forgiven
	name       uint64  // of the joint scope: the sum of its sections' names
	until      time.Time
}

// A busyness is what one section has seen of 503s.
type busyness struct {
	wasBusy     bool // since the last success
	sharesUntil time.Time
}

const enoughCollisions, collisionForgiven = 8, 0.5

// record takes the outcome of an attempt in the section that has the given name.
func (s *siteLimit) record(now time.Time, b *busyness, name uint64, o backoff.Outcome) {
	switch {
	case o.Busy:
		b.wasBusy = true
	case o.Verdict != backoff.Healthy:
	case !b.wasBusy:
		s.collisions = max(s.collisions-collisionForgiven, 0)
	default:
		b.wasBusy, s.collisions = false, min(s.collisions+1, enoughCollisions)
		if s.collisions == enoughCollisions || now.Before(b.sharesUntil) {
			s.join(now, b, name)
		}
	}
}

func (s *siteLimit) join(now time.Time, b *busyness, name uint64) {
	if !now.Before(s.until) {
		s.name = 0
	}
	if !now.Before(b.sharesUntil) {
		s.name += name // A new pacer, because the old one's rate was for fewer sections.
	}
	s.until, b.sharesUntil = now.Add(troubleTime), now.Add(troubleTime)
}
