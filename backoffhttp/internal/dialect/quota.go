// Package dialect reads the many ways in which HTTP APIs state their quotas, ask for a wait, and explain a refusal.
// What differs between APIs is in tables. Header names in them are in the canonical form of net/http.
package dialect

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/backoff/backoff"
)

// A family is a set of headers that state a quota. Each may hold a list, with an item for each of several quotas.
type family struct {
	limit, remaining    string
	resets              []string // the first that is present counts
	refills, countsCost bool
	anyStatus           bool // a spent quota is a hint on any status, and not only on a refusal

	// read is for a family that packs its numbers into the header that remaining names.
	read func(h http.Header, lines []string, now time.Time) []report
}

// families is in the order in which their hints count.
var families = []family{
	{remaining: "Ratelimit", read: readIETF, anyStatus: true},
	{ // earlier IETF drafts, GitLab and Docker Hub
		limit: "Ratelimit-Limit", remaining: "Ratelimit-Remaining",
		resets: []string{"Ratelimit-Reset", "Ratelimit-Resettime"}, anyStatus: true,
	},
	{ // GitHub, Discord, Envoy, Atlassian, Cloudflare and many more
		limit: "X-Ratelimit-Limit", remaining: "X-Ratelimit-Remaining",
		resets: []string{"X-Ratelimit-Reset-After", "X-Ratelimit-Reset"},
	},
	{limit: "X-Rate-Limit-Limit", remaining: "X-Rate-Limit-Remaining", resets: []string{"X-Rate-Limit-Reset"}}, // Okta
	bucket("X-Ratelimit-*-Requests"), // OpenAI
	bucket("X-Ratelimit-*-Tokens"),
	bucket("Anthropic-Ratelimit-Requests-*"),
	bucket("Anthropic-Ratelimit-Tokens-*"),
	bucket("Anthropic-Ratelimit-Input-Tokens-*"),
	bucket("Anthropic-Ratelimit-Output-Tokens-*"),
	{remaining: "X-Shopify-Shop-Api-Call-Limit", read: readShopify},
}

func bucket(pattern string) family {
	name := func(part string) string { return strings.Replace(pattern, "*", part, 1) }
	return family{
		limit: name("Limit"), remaining: name("Remaining"), resets: []string{name("Reset")},
		refills: true, countsCost: strings.Contains(pattern, "Tokens"),
	}
}

// A report is a quota as it was stated. Remaining is below zero if that is missing or unreadable.
type report struct {
	backoff.Quota
	unusable bool // it may give a hint, but nobody can keep to it
}

// Quotas returns the quotas that h states, each with a Reset above zero. It leaves out a count that comes with no
// time, such as Azure's. A Reset that was given as a time is measured from the Date header, or else from now.
// Date is rounded down, so such a Reset can be up to a second too long, and is never too short.
func Quotas(h http.Header, now time.Time) (quotas []backoff.Quota) {
	for i := range families {
		if h[families[i].remaining] == nil {
			continue
		}
		for _, r := range families[i].reports(h, now) {
			if r.Remaining > r.Limit { // GitLab scales its limit to a minute, whatever the window
				r.Limit = 0
			}
			if !r.unusable && r.Remaining >= 0 && r.Reset > 0 && r.Reset < nearNow {
				quotas = append(quotas, r.Quota)
			}
		}
	}
	return quotas
}

// Bucket returns the server's name for what this answer counted against, or "".
// With perID, each value of the path's first id has a limit of its own, as each of Discord's channels does.
func Bucket(h http.Header) (name string, perID bool) {
	if name = Field(h, "X-Ratelimit-Bucket"); name != "" {
		return name, true
	}
	return cmp.Or(Field(h, "X-Ratelimit-Resource"), Field(h, "Ratelimit-Name")), false
}

func (f *family) reports(h http.Header, now time.Time) (reports []report) {
	if f.read != nil {
		return f.read(h, h[f.remaining], now)
	}
	limits, remaining := listItems(h[f.limit]), listItems(h[f.remaining])
	var resets []string
	for _, name := range f.resets {
		if resets = listItems(h[name]); resets != nil {
			break
		}
	}
	for i := range max(len(remaining), len(resets)) {
		limit, _, _ := strings.Cut(itemAt(limits, i), ";")
		left, parameters, _ := strings.Cut(itemAt(remaining, i), ";")
		r := report{Quota: backoff.Quota{
			Name: f.remaining, Limit: max(number(limit), 0), Remaining: number(left),
			Reset: parseReset(itemAt(resets, i), h, now), Refills: f.refills, CountsCost: f.countsCost,
		}}
		r.unusable = number(limit) == 0 // Okta's way to report a limit on concurrency
		if i > 0 {
			r.Name += " " + strconv.Itoa(i+1)
		}
		if window := parameter(parameters, ";", "w"); resets == nil && window != "" { // Docker Hub
			r.refillIn(parseReset(window, h, now))
		}
		reports = append(reports, r)
	}
	return reports
}

// refillIn makes r a bucket that takes the given time to fill from empty.
func (r *report) refillIn(whole time.Duration) {
	if r.Limit > 0 && r.Remaining >= 0 && whole < nearNow {
		r.Refills, r.Reset = true, time.Duration(float64(whole)*max(r.Limit-r.Remaining, 0)/r.Limit)
	}
}

// readShopify reads "32/40", which is the used part and the size of a bucket. Its plans differ in the size, but
// each bucket empties in 20 seconds.
func readShopify(_ http.Header, lines []string, _ time.Time) []report {
	before, after, _ := strings.Cut(itemAt(lines, 0), "/")
	used, size := number(before), number(after)
	if used < 0 || size <= 0 {
		return nil
	}
	r := report{Quota: backoff.Quota{Name: "Shopify", Limit: size, Remaining: max(size-used, 0)}}
	r.refillIn(20 * time.Second)
	return []report{r}
}

// ietfItem matches a name with its parameters. A quoted name may hold any of the separators.
var ietfItem = lazyRegexp(`(?:^|,)\s*("(?:[^"\\]|\\.)*"|[^",;]+)((?:;(?:[^",]|"[^"]*")*)?)`)

// readIETF reads the list `"minute";r=0;t=50, "day";r=12;t=7200`, whose limits are in RateLimit-Policy, and the
// earlier draft's `limit=100, remaining=0, reset=50`.
func readIETF(h http.Header, lines []string, now time.Time) (reports []report) {
	if lines == nil {
		return nil
	}
	add := func(name, limit, remaining, reset, unit string) {
		q := backoff.Quota{Name: name, Limit: max(number(limit), 0), Remaining: number(remaining)}
		q.Reset = parseReset(reset, h, now)
		reports = append(reports, report{Quota: q, unusable: unit != "" && unit != "requests"})
	}
	list := strings.Join(lines, ",")
	if remaining := parameter(list, ",", "remaining"); remaining != "" {
		add("Ratelimit", parameter(list, ",", "limit"), remaining, parameter(list, ",", "reset"), "")
		return reports
	}
	policies := make(map[string]string)
	for _, item := range ietfItem().FindAllStringSubmatch(strings.Join(h["Ratelimit-Policy"], ","), maxItems) {
		policies[unquote(item[1])] = item[2]
	}
	for _, item := range ietfItem().FindAllStringSubmatch(list, maxItems) {
		name, state := unquote(item[1]), item[2]
		add(name, parameter(policies[name], ";", "q"), parameter(state, ";", "r"), parameter(state, ";", "t"),
			parameter(policies[name], ";", "qu"))
	}
	return reports
}
