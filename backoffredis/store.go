package backoffredis

import (
	"context"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"reflect"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed record.lua
	recordSource string
	//go:embed budget.lua
	budgetSource string
	//go:embed jam.lua
	jamSource string

	budgetScript = redis.NewScript(recordSource + budgetSource)
	jamScript    = redis.NewScript(recordSource + jamSource)
)

var (
	errNoClient = errors.New("no Client is set")
	errNoKey    = errors.New("no Key is set")
	errLost     = errors.New("its record has vanished from Redis, as after a flush or a restart")
)

// A store is one gate's record in Redis. docs/redis.md describes the layout, which is kept for good.
type store struct {
	client redis.UniversalClient
	script *redis.Script
	key    string
	keys   []string // the script's KEYS
}

// newStore names the record, and the keys beside it that end in suffixes. The braces put them all in one
// slot of a cluster, whatever key holds, since kind keeps the tag from being empty.
func newStore(client redis.UniversalClient, script *redis.Script, kind, key string, suffixes ...string) store {
	record := "backoff:{" + kind + ":" + key + "}"
	keys := []string{record, record + ":junk"}
	for _, suffix := range suffixes {
		keys = append(keys, record+suffix)
	}
	// A nil *redis.Client is no nil interface, and would panic in a goroutine where nobody can recover.
	if v := reflect.ValueOf(client); v.Kind() == reflect.Pointer && v.IsNil() {
		client = nil
	}
	return store{client, script, key, keys}
}

// run runs the script, whose reply is n numbers. It returns as soon as ctx ends, which the client
// by default does not.
func (s *store) run(ctx context.Context, n int, args ...any) ([]float64, error) {
	switch {
	case s.client == nil:
		return nil, errNoClient
	case s.key == "":
		return nil, errNoKey
	}
	answered := make(chan *redis.Cmd, 1)
	go func() { answered <- s.script.Run(ctx, s.client, s.keys, args...) }()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case cmd := <-answered:
		reply, err := cmd.Float64Slice()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err == nil && len(reply) != n:
			return nil, fmt.Errorf("unexpected reply %v", reply)
		}
		return reply, err
	}
}

// isFinal reports whether err will never clear, so that asking again unprompted is of no use.
func isFinal(err error) bool {
	return errors.Is(err, redis.ErrClosed) || errors.Is(err, errNoClient) || errors.Is(err, errNoKey)
}
