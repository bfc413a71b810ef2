package backoffhttp

import (
	"container/list"
	"net"
	"net/url"
	"strings"
	"sync"
)

const maxHosts = 1024

// perHost keeps a value for each of the hosts that were used most recently.
type perHost[K comparable, V any] struct {
	mu     sync.Mutex
	byHost map[K]*list.Element
	recent list.List // of hostEntry, the latest first
}

type hostEntry[K, V any] struct {
	host  K
	value V
}

func (h *perHost[K, V]) get(host K, create func(K) V) V {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.byHost[host]; ok {
		h.recent.MoveToFront(known)
		return known.Value.(hostEntry[K, V]).value
	}
	if h.byHost == nil {
		h.byHost = make(map[K]*list.Element)
	}
	value := create(host)
	h.byHost[host] = h.recent.PushFront(hostEntry[K, V]{host, value})
	if h.recent.Len() > maxHosts {
		delete(h.byHost, h.recent.Remove(h.recent.Back()).(hostEntry[K, V]).host)
	}
	return value
}

// An origin names a server as a URL spells it, which unlike hostPort takes no allocation.
type origin struct{ scheme, host string }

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
