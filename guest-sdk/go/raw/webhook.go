package raw

// Validator is a [Guest] whose descriptor has validating webhooks. The request is the API server's
// AdmissionRequest. An error is no verdict: the webhook's failurePolicy decides.
type Validator interface {
	Validate(webhook, request, config string) (Verdict, error)
}

// Verdict refuses a request if it has a violation.
type Verdict struct {
	Violations []Violation
	Warnings   []string
}

// Violation is one thing that is wrong with an object.
type Violation struct {
	// Field is a path such as spec.replicas, or empty for the object as a whole.
	Field   string
	Message string
}

// Mutator is a [Guest] whose descriptor has mutating webhooks. Requests and errors are as for a [Validator].
type Mutator interface {
	Mutate(webhook, request, config string) (Mutation, error)
}

// Mutation has the host patch the request's object with the difference between Before and After.
type Mutation struct {
	// Before is the object as the module's types hold it before any change. Empty: the request's object.
	Before   string
	After    string
	Warnings []string
}

// Converter is a [Guest] whose descriptor has converters.
type Converter interface {
	Convert(object, apiVersion, config string) (string, error)
}
