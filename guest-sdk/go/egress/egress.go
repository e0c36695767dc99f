// Package egress sends HTTP requests through the host.
//
// The module must declare each host and port, and its Handler must grant them. The host makes the
// connection and checks the certificate. Bodies are buffered, and a request holds up every goroutine
// until it is answered or its context's deadline has passed.
//
// In WebAssembly, importing this package also routes [http.DefaultTransport] through the host.
package egress

import (
	"net/http"

	"trimtab.dev/trimtab/raw"
)

// CertificateHeader names a Secret, which the module must be allowed to get. The host shows its tls.crt to
// the server, and does not send the header.
const CertificateHeader = "Trimtab-Client-Certificate"

// Client sends its requests through [Transport].
var Client = &http.Client{Transport: Transport{}}

// Transport is an [http.RoundTripper] for any client or library that takes one.
//
// Its errors have a reason, which trimtab.Reason returns: the host's for a refusal, such as
// NotDeclared or Forbidden, and otherwise HttpError. Give requests the run's context, so that a test
// can answer them.
type Transport struct{}

// RoundTrip implements [http.RoundTripper].
func (Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	if standIn, ok := raw.HostFrom(request.Context()).(http.RoundTripper); ok {
		return standIn.RoundTrip(request)
	}
	return send(request)
}
