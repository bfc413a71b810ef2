// Package redact takes the parts of URLs that can hold a secret out of errors' texts.
package redact

import (
	"strconv"
	"strings"
	"unicode"
)

// Error returns err's text with no user, password, path, query or fragment in any URL. It goes by the text,
// because SDKs write URLs into errors of their own, and programs flatten errors with %v.
func Error(err error) string {
	text := withoutRelativeURLs(err.Error())
	var clean strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		quoted := strings.HasSuffix(strings.TrimRightFunc(before, inScheme), `"`)
		end := urlEnd(rest, quoted)
		clean.WriteString("://" + hostOnly(rest[:end]))
		text = rest[end:]
	}
}

// beforeURL has the words after which net/http and net/url quote a URL, which may have no scheme.
var beforeURL = []string{
	"Get ", "Head ", "Post ", "Put ", "Patch ", "Delete ", "Options ", "parse ", "Location header ",
}

func withoutRelativeURLs(text string) string {
	for _, word := range beforeURL {
		pieces := strings.Split(text, word)
		for i, piece := range pieces[1:] {
			quoted, err := strconv.QuotedPrefix(piece)
			if err == nil && strings.ContainsAny(quoted, "/?") && !strings.Contains(quoted, "://") {
				pieces[i+1] = `"..."` + piece[len(quoted):]
			}
		}
		text = strings.Join(pieces, word)
	}
	return text
}

func inScheme(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("+-.", r)
}

// urlEnd returns the length of the URL that text begins with. A quoted one may have spaces in it.
func urlEnd(text string, quoted bool) int {
	if literal, err := strconv.QuotedPrefix(`"` + text); quoted && err == nil {
		return len(literal) - len(`""`)
	}
	if space := strings.IndexFunc(text, unicode.IsSpace); space >= 0 {
		text = text[:space]
	}
	return len(strings.TrimRight(text, `:,;.)"'`))
}

func hostOnly(address string) string {
	host, rest := address, ""
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		host, rest = address[:end], address[end:]
	}
	host = host[strings.LastIndex(host, "@")+1:]
	if len(rest) > len("/") {
		return host + "/..."
	}
	return host + rest
}
