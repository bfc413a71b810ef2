package backoffhttp

import (
	"container/list"
	"net"
	"net/url"
	"strings"
	"sync"

	"github.com/backoff/backoff"
)

const maxHosts = 1024

// hostGates keeps the gates of the hosts that were used most recently.
type hostGates struct {
	mu     sync.Mutex
	byHost map[string]*list.Element
	recent list.List // of hostGate, the latest first
}

type hostGate struct {
	host string
	gate backoff.Gate
}

func (h *hostGates) get(host string, newGate func(string) backoff.Gate) backoff.Gate {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.byHost[host]; ok {
		h.recent.MoveToFront(known)
		return known.Value.(hostGate).gate
	}
	if h.byHost == nil {
		h.byHost = make(map[string]*list.Element)
	}
	gate := newGate(host)
	h.byHost[host] = h.recent.PushFront(hostGate{host, gate})
	if h.recent.Len() > maxHosts {
		delete(h.byHost, h.recent.Remove(h.recent.Back()).(hostGate).host)
	}
	return gate
}

// hostPort gives every spelling of a server's address one name.
func hostPort(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = "80"
		if u.Scheme == "https" {
			port = "443"
		}
	}
	return net.JoinHostPort(strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), port)
}
