package backoffhttp

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const unknown = -1

// A remainder is the part of one version of a resource that is still to be read.
type remainder struct {
	next, end int64 // end is exclusive, or unknown
	size      int64 // of the whole resource, or unknown

	validatorName, validator string
	encoding                 string
}

// remainderOf describes resp's whole body, and reports whether it is safe to fetch in pieces.
func remainderOf(resp *http.Response) (r remainder, ok bool) {
	if r.validatorName = strongValidator(resp); r.validatorName == "" {
		return r, false
	}
	r.validator, r.encoding = field(resp, r.validatorName), field(resp, "Content-Encoding")
	switch {
	case resp.Uncompressed, strings.EqualFold(field(resp, "Accept-Ranges"), "none"),
		strings.HasPrefix(strings.ToLower(field(resp, "Content-Type")), "text/event-stream"):
	case resp.StatusCode == http.StatusOK:
		r.end, r.size, ok = resp.ContentLength, resp.ContentLength, resp.ContentLength != 0
	case resp.StatusCode == http.StatusPartialContent:
		r.next, r.end, r.size, ok = contentRange(resp)
	}
	return r, ok
}

// strongValidator names the header that If-Range may quote (RFC 9110, 13.1.5), if there is one. A date
// is strong only if the resource could not have changed again within the same second.
func strongValidator(resp *http.Response) string {
	if etag := field(resp, "Etag"); etag != "" {
		if strings.HasPrefix(strings.ToUpper(etag[:min(len(etag), 2)]), "W/") {
			return ""
		}
		return "Etag"
	}
	if field(resp, "Last-Modified") == "" {
		return ""
	}
	modified, badModified := http.ParseTime(field(resp, "Last-Modified"))
	sent, badDate := http.ParseTime(field(resp, "Date"))
	if badModified != nil || badDate != nil || sent.Sub(modified) < time.Second {
		return ""
	}
	return "Last-Modified"
}

func (r *remainder) ask(header http.Header) {
	span := fmt.Sprintf("bytes=%d-", r.next)
	if r.end != r.size {
		span += strconv.FormatInt(r.end-1, 10)
	}
	for name := range header {
		if strings.EqualFold(name, "Range") || strings.EqualFold(name, "If-Range") {
			delete(header, name)
		}
	}
	header.Set("Range", span)
	header.Set("If-Range", r.validator)
}

// accept checks that resp goes on exactly where r begins, and returns where its part ends.
func (r *remainder) accept(resp *http.Response) (partEnd int64, err error) {
	if validator := field(resp, r.validatorName); validator != "" && validator != r.validator && resp.StatusCode < http.StatusMultipleChoices {
		return 0, errors.New("the resource has changed")
	}
	if resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && r.end == unknown &&
		field(resp, "Content-Range") == fmt.Sprintf("bytes */%d", r.next) {
		r.end, r.size = r.next, r.next // only the mark of the body's end was lost
		return r.end, nil
	}
	if resp.StatusCode != http.StatusPartialContent {
		return 0, fmt.Errorf("the server answered a range request with status %d", resp.StatusCode)
	}
	start, partEnd, size, ok := contentRange(resp)
	switch {
	case r.validatorName == "Etag" && field(resp, "Etag") == "": // a 206 must repeat it, but may leave out a date
		return 0, errors.New("the server does not say which version it sent")
	case !ok || start != r.next:
		return 0, errors.New("the server sent another range")
	case size != unknown && r.size != unknown && size != r.size:
		return 0, errors.New("the resource has changed in size")
	case resp.Uncompressed || !strings.EqualFold(field(resp, "Content-Encoding"), r.encoding):
		return 0, errors.New("the server sent another encoding")
	case r.end == unknown && size == unknown:
		return 0, errors.New("the server does not say where the resource ends")
	case r.end == unknown:
		r.end, r.size = size, size
	}
	if resp.ContentLength > 0 && resp.ContentLength != partEnd-start {
		return 0, errors.New("the server sent a body that is not the length of its range")
	}
	return min(partEnd, r.end), nil
}

var byteRange = regexp.MustCompile(`^(?i:bytes) +(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)$`)

// contentRange reads "bytes 10-19/50" as 10, 20 and 50.
func contentRange(resp *http.Response) (start, end, size int64, ok bool) {
	match := byteRange.FindStringSubmatch(field(resp, "Content-Range"))
	if match == nil {
		return 0, 0, 0, false
	}
	position := func(digits string) int64 {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return unknown
		}
		return n
	}
	start, end, size = position(match[1]), position(match[2])+1, position(match[3])
	return start, end, size, start < end && (size == unknown || end <= size)
}
