//go:build !wasip1

package egress

import (
	"errors"
	"net/http"
)

func send(*http.Request) (*http.Response, error) {
	return nil, errors.New("the context's raw.Host answers no HTTP requests: make it an http.RoundTripper")
}
