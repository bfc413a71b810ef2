package workload

import (
	"net/http"
	"time"
)

// The gates are not tuned on these cases. Keep it so, or their figures stop being a fair forecast.

const (
	second = time.Second
	minute = time.Minute
)

func steady(processes, workers int, length time.Duration) load {
	return load{processes: processes, workers: workers, length: length}
}

func burst(processes, workers, calls int) load {
	return load{processes: processes, workers: workers, calls: calls}
}

func arriving(perSecond float64, length time.Duration) load {
	return load{processes: 1, perSecond: perSecond, length: length}
}

// Stated has servers that state their quota on every answer.
var Stated = []Case{
	{Name: "GitHub search", limit: window(30, minute), dialect: github, load: steady(1, 4, 10*minute)},
	{Name: "GitHub, burst under the quota", limit: window(5000, time.Hour), dialect: github, load: burst(1, 40, 2000)},
	{Name: "GitLab, 4 processes", limit: window(600, minute), dialect: gitlab, load: steady(4, 8, 5*minute)},
	{
		Name: "Okta, 12 processes, wrong clock", limit: window(600, minute), dialect: okta, clockAhead: 40 * second,
		load: steady(12, 3, 5*minute),
	},
	{Name: "Envoy, 3 processes", limit: window(100, second), dialect: envoy, load: steady(3, 10, 40*second)},
	{Name: "Discord, burst", limit: window(5, 2*second), dialect: discord, load: burst(1, 6, 120)},
	{Name: "IETF, burst", limit: window(200, 10*second), dialect: ietf, load: burst(1, 25, 1000)},
	{
		Name: "OpenAI tokens", limit: perMinute(500, 200_000), dialect: openAI, answer: 3 * second,
		load: steady(1, 48, 10*minute),
	},
	{
		Name: "Anthropic, 7 processes", limit: bucket(120, 2), dialect: anthropic, answer: 6 * second,
		load: steady(7, 6, 15*minute),
	},
	{Name: "Shopify, 2 processes", limit: bucket(40, 2), dialect: shopify, load: steady(2, 4, 5*minute)},
	{Name: "Azure", limit: bucket(250, 25), dialect: azure, load: steady(1, 20, 2*minute)},
}

// Unstated has servers that only refuse.
var Unstated = []Case{
	{Name: "nginx", limit: bucket(10, 20), dialect: nginx, load: steady(1, 16, 3*minute)},
	{Name: "nginx, 6 processes", limit: bucket(25, 50), dialect: nginx, load: steady(6, 6, 2*minute)},
	{Name: "Stripe, burst", limit: bucket(25, 25), dialect: bare, load: burst(1, 20, 600)},
	{Name: "Bare 429, one caller", limit: bucket(2, 2), dialect: bare, load: steady(1, 1, 5*minute)},
	{Name: "Slack, 3 processes", limit: window(50, minute), dialect: hinting, load: steady(3, 2, 10*minute)},
	{Name: "Jira, burst of 4 processes", limit: bucket(100, 10), dialect: hinting, load: burst(4, 8, 150)},
	{Name: "DynamoDB, 4 processes", limit: bucket(300, 100), dialect: dynamoDB, load: steady(4, 10, minute)},
	{Name: "Gemini", limit: sliding(60, minute), dialect: gemini, answer: 2 * second, load: steady(1, 10, 10*minute)},
	{Name: "Drive, 10 processes", limit: sliding(1200, minute), dialect: drive, load: steady(10, 3, 5*minute)},
	{
		Name: "Kubernetes, 2 processes", limit: atOnce(12), dialect: hinting, answer: 150 * time.Millisecond,
		load: steady(2, 20, minute),
	},
}

func random(share float64, status int) fault {
	return func(_ time.Duration, luck float64) int {
		if luck < share {
			return status
		}
		return 0
	}
}

const unavailable = http.StatusServiceUnavailable

// Noisy has servers with no limit, which refuse at random.
var Noisy = []Case{
	{Name: "2% 429", fault: random(0.02, tooMany), load: steady(1, 10, minute)},
	{Name: "8% 429, 6 processes", fault: random(0.08, tooMany), load: steady(6, 4, minute)},
	{Name: "20% 429", fault: random(0.2, tooMany), load: steady(1, 30, minute)},
	{Name: "12% 429, short run", fault: random(0.12, tooMany), load: steady(1, 200, 6*second)},
	{Name: "5% 503, one caller", fault: random(0.05, unavailable), load: steady(1, 1, 10*minute)},
	{Name: "20% 503, 4 processes", fault: random(0.2, unavailable), load: steady(4, 8, minute)},
}

func beside(name string, l limit, d dialect, processes int, limited, free target) Case {
	return Case{
		Name: name, limit: l, dialect: d, target: limited, beside: free,
		answer: 200 * time.Millisecond, load: steady(processes, 6, minute),
	}
}

func route(path string) target { return target{"https://api.test" + path, "first"} }

// Bystanders has calls that meet no limit, in the same client as calls that do.
var Bystanders = []Case{
	beside("GitHub, other resource", window(30, minute), github, 1, route("/search/code"), route("/repos/a/b")),
	beside("Okta, other endpoint", window(100, minute), okta, 3, route("/api/v1/users"), route("/api/v1/groups")),
	beside("Slack, other method", window(20, minute), hinting, 1, route("/api/users.list"), route("/api/team.info")),
	beside("Discord, other channel", window(5, 2*second), discord, 1,
		route("/api/v10/channels/81384788765712384/messages"), route("/api/v10/channels/41771983423143937/messages")),
	beside("nginx, other location", bucket(5, 5), nginx, 2, route("/export/17"), route("/items/17")),
	beside("Stripe, other token", bucket(10, 10), bare, 1,
		route("/v1/charges"), target{"https://api.test/v1/charges", "second"}),
	beside("Shopify, other host", bucket(40, 2), shopify, 1,
		route("/admin/orders"), target{"https://other.test/admin/orders", "first"}),
}

// down fails every request for a while, from the 5th second.
func down(length time.Duration, status int) fault {
	return func(sinceStart time.Duration, _ float64) int {
		if sinceStart >= 5*second && sinceStart < 5*second+length {
			return status
		}
		return 0
	}
}

// Dead has servers that answer no request, so no call can be saved.
var Dead = []Case{
	{Name: "Connections refused", fault: random(1, noListener), load: load{processes: 1, perSecond: 40, calls: 1000}},
	{Name: "503 to a burst", fault: random(1, unavailable), load: burst(1, 250, 1000)},
}

// Blips has servers that fail for a few seconds.
var Blips = []Case{
	{Name: "1.5 s of 502", fault: down(1500*time.Millisecond, http.StatusBadGateway), load: arriving(150, 15*second)},
	{Name: "3 s of 503, 5 processes", fault: down(3*second, unavailable), load: steady(5, 8, 15*second)},
	{Name: "5 s of refused connections", fault: down(5*second, noListener), load: arriving(150, 15*second)},
}

// Flaky has servers that fail at random.
var Flaky = []Case{
	{Name: "10% 502, 5 processes", fault: random(0.1, http.StatusBadGateway), load: steady(5, 4, 30*second)},
	{Name: "30% 500", fault: random(0.3, http.StatusInternalServerError), load: arriving(120, 40*second)},
}

// Servers that refuse nothing. Each call has a deadline.
var (
	// Swamped does 400 requests a second, and gets 600.
	Swamped = Case{
		Name: "600 calls a second, room for 400", limit: atOnce(32), answer: 80 * time.Millisecond,
		load: arriving(600, minute), deadline: 2 * second,
	}

	// Uneven has room for any load. Its answers' times are so widely spread that a few pass the deadline.
	Uneven = Case{
		Name: "300 calls a second, uneven answers", answer: 150 * time.Millisecond, spread: 1.2,
		load: arriving(300, minute), deadline: 2 * second,
	}
)
