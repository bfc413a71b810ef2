package scope

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"unicode"
)

// A path is a request's path, reduced to hashes.
type path struct {
	word    uint64 // the first segment that is no id or version
	route   uint64 // the method and all the segments, with every id alike
	firstID uint64 // the first id after the word
}

func readPath(req *http.Request) (p path) {
	p.route = hash(req.Method) + hash(req.Header.Get("X-Amz-Target")) // AWS's JSON APIs have only the path "/".
	for segment := range strings.SplitSeq(req.URL.Path, "/") {
		var part uint64
		switch {
		case segment == "", segment == "api":
			continue
		case !isID(segment):
			part = hash(segment)
			if p.word == 0 {
				p.word = part
			}
		case p.word != 0 && p.firstID == 0:
			p.firstID = hash(segment)
		}
		p.route = p.route*31 + part
	}
	return p
}

// readsQuota reports whether req is GitHub's question about a quota. Its answer names the quota, but spends none.
func readsQuota(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/rate_limit") }

// isID reports whether a segment is an id or a version. A name can have a few digits, as gemini-2.5-pro does.
func isID(segment string) bool {
	digits := 0
	for _, r := range segment {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return 4*digits >= len(segment) || digits > 0 && segment[0] == 'v' && unicode.IsDigit(rune(segment[1]))
}

// longestModelRequest bounds the search for a request's model.
const longestModelRequest = 32 << 20

// readModel returns a hash of the model that a JSON request names, or zero.
func readModel(req *http.Request) uint64 {
	var fields struct{ Model string }
	if req.GetBody != nil && strings.Contains(req.Header.Get("Content-Type"), "json") {
		if body, err := req.GetBody(); err == nil {
			defer body.Close()
			_ = json.NewDecoder(io.LimitReader(body, longestModelRequest)).Decode(&fields) // It then names no model.
		}
	}
	if fields.Model == "" {
		return 0
	}
	return hash(fields.Model)
}

// A section is the routes of one host whose paths begin with the same word. They share a pacer, because most
// limits cover several routes.
type section struct {
	routes  map[uint64]*route
	limited bool // One of its routes is.
	busy    busyness
}

// A route is what is known of one kind of request.
type route struct {
	limited bool // It has met a quota or a refusal.
	limit   limit
}

// A limit is what the server has said of a route's limit.
type limit struct {
	name, size      uint64
	perID, perModel bool // Each first id in the path, or each model in the body, has its own.
}

// Names without digits look like words, so a crawler could make up any number. Those past these limits share one.
const mostSections, mostRoutes = 32, 32

// lookUp returns the entry for key, or the shared one at key zero if the map is full.
func lookUp[V any](entries *map[uint64]*V, key uint64, most int) (*V, uint64) {
	if len(*entries) >= most && (*entries)[key] == nil {
		key = 0
	}
	v := (*entries)[key]
	if v == nil {
		v = new(V)
		if *entries == nil {
			*entries = make(map[uint64]*V)
		}
		(*entries)[key] = v
	}
	return v, key
}
