package dialect

import (
	"net/http"
	"strings"
)

// Operation returns what req asks for if its path does not say so, or "". AWS's JSON APIs have one path.
func Operation(req *http.Request) string { return Field(req.Header, "X-Amz-Target") }

// AsksAboutQuota reports whether req is GitHub's question about a quota. Its answer names the quota, but spends none.
func AsksAboutQuota(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/rate_limit") }
