package trimtab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"trimtab.dev/trimtab/internal/kinds"
)

type descriptor struct {
	Name         string                 `json:"name"`
	Version      string                 `json:"version,omitempty"`
	Controllers  []controllerDescriptor `json:"controllers"`
	Webhooks     []webhookDescriptor    `json:"webhooks,omitempty"`
	Converters   []*versioned           `json:"converters,omitempty"`
	Rules        []rbacv1.PolicyRule    `json:"rules"`
	ClusterRules []rbacv1.PolicyRule    `json:"clusterRules,omitempty"`
	Egress       []destination          `json:"egress,omitempty"`
	CRDs         []crd                  `json:"crds,omitempty"`
}

type controllerDescriptor struct {
	Name                string    `json:"name"`
	For                 selection `json:"for"`
	Finalizer           string    `json:"finalizer,omitempty"`
	IgnoreStatusChanges bool      `json:"ignoreStatusChanges,omitempty"`
	FailureCondition    string    `json:"failureCondition,omitempty"`
	Workers             int       `json:"workers,omitempty"`
	Resync              string    `json:"resync,omitempty"`
}

type webhookDescriptor struct {
	Name          string        `json:"name"`
	Type          string        `json:"type"`
	For           selection     `json:"for"`
	Operations    []Operation   `json:"operations,omitempty"`
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`
}

type selection struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource,omitempty"`
	Labels     string `json:"labels,omitempty"`
	Fields     string `json:"fields,omitempty"`
}

// Descriptor is what the module tells the host about itself, as JSON. Under `go test` it lacks the CRDs
// that `trimtab build` generates.
func (m *Module) Descriptor() ([]byte, error) {
	crds, err := allCRDs(m.crds)
	if err != nil {
		return nil, err
	}
	d := descriptor{
		Name: m.name, Version: m.version, Egress: m.egress, CRDs: crds,
		Controllers: []controllerDescriptor{}, Rules: []rbacv1.PolicyRule{},
	}
	if d.Converters, err = versionedKinds(m.conversions); err != nil {
		return nil, err
	}
	for _, kind := range d.Converters {
		if d.CRDs, err = kind.merge(d.CRDs); err != nil {
			return nil, err
		}
	}
	for _, webhook := range m.webhooks {
		if err := d.addWebhook(webhook); err != nil {
			return nil, err
		}
	}
	for _, controller := range m.controllers {
		if err := d.add(controller); err != nil {
			return nil, err
		}
	}
	for _, rules := range [][]rbacv1.PolicyRule{d.Rules, d.ClusterRules} {
		slices.SortFunc(rules, func(a, b rbacv1.PolicyRule) int {
			return cmp.Or(slices.Compare(a.APIGroups, b.APIGroups), slices.Compare(a.Resources, b.Resources))
		})
	}
	d.Rules = append(d.Rules, m.rules...)
	d.ClusterRules = append(d.ClusterRules, m.clusterRules...)
	return json.Marshal(d)
}

func (d *descriptor) add(c *declared) error {
	described := controllerDescriptor{
		Name:                c.nameOrDefault(),
		For:                 selection{APIVersion: c.primary.APIVersion, Kind: c.primary.Kind, Labels: c.labels, Fields: c.fields},
		Finalizer:           c.finalizer,
		IgnoreStatusChanges: c.ignoreStatusChanges,
		FailureCondition:    c.failureCondition,
		Workers:             c.workers,
	}
	if c.resync != 0 {
		described.Resync = c.resync.String()
	}
	if slices.ContainsFunc(d.Controllers, func(other controllerDescriptor) bool { return other.Name == described.Name }) {
		return fmt.Errorf("two controllers are called %q: tell them apart with Named", described.Name)
	}
	d.Controllers = append(d.Controllers, described)

	grants := []grant{{kind: c.primary, verbs: readVerbs}}
	if c.finalizer != "" {
		grants = append(grants, grant{kind: c.primary, verbs: []string{"patch"}})
	}
	for _, grant := range append(grants, c.grants...) {
		if err := d.allow(grant); err != nil {
			return fmt.Errorf("controller %s: %w", described.Name, err)
		}
	}
	return nil
}

func (d *descriptor) addWebhook(w *Webhook) error {
	resource := asDefined(kinds.Kind(w.kind), d.CRDs).Resource()
	described := webhookDescriptor{
		Name:          w.nameOrDefault(),
		Type:          w.webhookType(),
		For:           selection{APIVersion: w.kind.APIVersion, Kind: w.kind.Kind, Resource: resource},
		Operations:    w.operations,
		FailurePolicy: w.failurePolicy,
	}
	if slices.ContainsFunc(d.Webhooks, func(other webhookDescriptor) bool {
		return other.Name == described.Name && other.Type == described.Type
	}) {
		return fmt.Errorf("two %s webhooks are called %q: tell them apart with Named", described.Type, described.Name)
	}
	if w.mutate != nil && slices.Contains(w.operations, OpDelete) {
		return fmt.Errorf("webhook %s: a deletion has no object to mutate: OpDelete is for NewValidator", described.Name)
	}
	d.Webhooks = append(d.Webhooks, described)

	// Its own kind is checked with the rest, and with no verbs it gets no rule.
	for _, grant := range append([]grant{{kind: w.kind}}, w.grants...) {
		if err := d.allow(grant); err != nil {
			return fmt.Errorf("webhook %s: %w", described.Name, err)
		}
	}
	return nil
}

func (d *descriptor) allow(g grant) error {
	if g.kind.APIVersion == "" || g.kind.Kind == "" {
		return fmt.Errorf("a Kind needs an APIVersion and a Kind, but one is %+v", g.kind)
	}
	kind := asDefined(kinds.Kind(g.kind), d.CRDs)
	rules := &d.Rules
	if kind.ClusterScoped {
		rules = &d.ClusterRules
	}
	group, resource := kind.Group(), path.Join(kind.Resource(), g.subresource)
	for _, verb := range g.verbs {
		at := slices.IndexFunc(*rules, func(rule rbacv1.PolicyRule) bool {
			return rule.APIGroups[0] == group && rule.Resources[0] == resource
		})
		if at < 0 {
			*rules = append(*rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}})
		} else if rule := &(*rules)[at]; !slices.Contains(rule.Verbs, verb) {
			rule.Verbs = append(rule.Verbs, verb)
		}
	}
	return nil
}
