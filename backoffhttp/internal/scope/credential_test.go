package scope

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestCredentialInTheURLTellsCallersApart(t *testing.T) {
	of := func(url string) uint64 { return credential(httptest.NewRequest(http.MethodGet, url, nil)) }
	seen := map[uint64]string{}
	for _, url := range []string{
		"https://api.test/?", "https://ada@api.test/?", "https://bob@api.test/?",
		"https://ada:first@api.test/?", "https://ada:second@api.test/?",
		"https://api.test/?api_key=first", "https://api.test/?api_key=second", "https://api.test/?key=AIza1",
	} {
		if other, found := seen[of(url)]; found {
			t.Errorf("%s and %s count as one caller", url, other)
		}
		seen[of(url)] = url
		if of(url) != of(url+"&page_token=2") {
			t.Errorf("the next page of %s counts as another caller", url)
		}
	}
}
