module github.com/backoff/backoff/internal/checks

go 1.26.0

require (
	github.com/goccy/go-yaml v1.19.2
	github.com/backoff/backoff v0.0.0
	go.yaml.in/yaml/v2 v2.4.5
	go.yaml.in/yaml/v3 v3.0.6
	golang.org/x/mod v0.44.0
	golang.org/x/tools v0.54.0
	sigs.k8s.io/yaml v1.6.0
)

require golang.org/x/sync v0.25.0 // indirect

replace github.com/backoff/backoff => ../..
