//go:build unix

package backoffredis_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// startCluster starts a cluster whose first node has every slot.
func startCluster(t *testing.T, size int) (nodes []*server, client *redis.ClusterClient) {
	for i := range size {
		node := startTCPServer(t, "--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1")
		nodes = append(nodes, node)
		if i == 0 {
			node.do(t, "cluster", "addslotsrange", 0, 16383)
		} else {
			nodes[0].do(t, "cluster", "meet", "127.0.0.1", node.port, node.busPort)
		}
	}
	for _, node := range nodes {
		eventually(t, "the cluster is up", func() bool {
			return strings.Contains(node.do(t, "cluster", "info"), "cluster_state:ok") &&
				strings.Count(node.do(t, "cluster", "nodes"), "master") == size
		})
	}
	return nodes, closing(t,
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{"127.0.0.1:" + nodes[0].port}}))
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes, client := startCluster(t, 1)
	s := nodes[0]

	// Even one node refuses a script whose keys are in different slots.
	for _, key := range []string{"payments", "Payments", "}", "{}", "{a}b", "a}:junk", "with space\r\n", "支払い",
		"\xff\x00"} {
		wantSharing(t, client, key)
	}
	s.do(t, "set", budgetKey, "junk")
	if err := newBudget(client).Sync(t.Context()); err == nil || s.do(t, "get", budgetKey+":junk") != "junk" {
		t.Errorf("junk was not set aside: %v", err)
	}
}

// A migration moves the slot of one record, in the steps that redis-cli takes.
type migration struct {
	t        *testing.T
	from, to *server
	record   string
}

func (m migration) setSlot(on *server, state string, other *server) {
	on.do(m.t, "cluster", "setslot", m.from.do(m.t, "cluster", "keyslot", m.record), state,
		other.do(m.t, "cluster", "myid"))
}

func (m migration) begin() {
	m.setSlot(m.to, "importing", m.from)
	m.setSlot(m.from, "migrating", m.to)
}

// move moves the keys that match a pattern. It fails if a gate has written one of them on both nodes.
func (m migration) move(pattern string) {
	for _, key := range m.from.admin.Keys(m.t.Context(), pattern).Val() {
		m.from.do(m.t, "migrate", "127.0.0.1", m.to.port, key, 0, ample.Milliseconds())
	}
}

func (m migration) end() {
	m.setSlot(m.to, "node", m.to)
	m.setSlot(m.from, "node", m.to)
}

func TestGatesAreSharedWhileTheirSlotMigrates(t *testing.T) {
	t.Parallel()
	nodes, client := startCluster(t, 2)
	type step func(migration)
	begin, end, nothing := migration.begin, migration.end, func(migration) {}
	record := func(m migration) { m.move(m.record) }
	others := func(m migration) { m.move(m.record + ":*") }
	for key, steps := range map[string][]step{
		"record first":  {nothing, begin, record, others, end},
		"record last":   {nothing, begin, others, record, end},
		"no record yet": {begin, others, end},
	} {
		seen := new(watcher)
		veteran := newBudget(client)
		veteran.Key, veteran.Observe = key, seen.observe
		for i, step := range steps {
			step(migration{t, nodes[0], nodes[1], "backoff:{budget:" + key + "}"})
			step(migration{t, nodes[0], nodes[1], "backoff:{jam:" + key + "}"})

			newcomer, here, there := newBudget(client), newJam(client), newJam(client)
			newcomer.Key, here.Key, there.Key = key, key, key
			newcomer.Observe, here.Observe, there.Observe = seen.observe, seen.observe, seen.observe
			spend(newcomer, 1)
			spend(veteran, 1)
			hold := time.Duration(i+1) * 10 * time.Minute
			hint(here, hold)
			must(t, errors.Join(newcomer.Sync(t.Context()), here.Sync(t.Context()), there.Sync(t.Context())))
			near(t, key+": the fleet's tokens", newcomer.Tokens(time.Now()), float64(20-2*(i+1)))
			about(t, there.Remaining(time.Now()), hold)
		}
		if told := seen.all(); len(told) > 0 {
			t.Errorf("%s: Observe was told %v, want nothing", key, told)
		}
	}
}

func TestJunkIsSetAsideOnceItsSlotHasMigrated(t *testing.T) {
	t.Parallel()
	nodes, client := startCluster(t, 2)
	m, jam := migration{t, nodes[0], nodes[1], jamKey}, newJam(client)
	m.from.do(t, "set", jamKey, "junk")
	m.begin()
	if err := jam.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), "JUNK") {
		t.Errorf("Sync = %v, want the junk named", err)
	}
	m.move(jamKey)
	m.end()
	eventually(t, "the jam is shared", func() bool { return jam.Sync(t.Context()) == nil })
	if got := m.to.do(t, "get", jamKey+":junk"); got != "junk" {
		t.Errorf("%q was set aside, want the junk", got)
	}
}
