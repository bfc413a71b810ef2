package scope

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"unicode"

	"github.com/backoff/backoff/backoffhttp/internal/dialect"
)

// A path is a request's path, reduced to hashes.
type path struct {
	word    uint64 // the first segment that is no id or version
	route   uint64 // the method and all the segments, with every id alike
	firstID uint64 // the first id after the word
}

func readPath(req *http.Request) (p path) {
	p.route = hash(req.Method) + hash(dialect.Operation(req))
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
