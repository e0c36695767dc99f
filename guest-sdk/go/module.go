package trimtab

import (
	"context"
	"log/slog"

	rbacv1 "k8s.io/api/rbac/v1"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/convert"
	"trimtab.dev/trimtab/internal/run"
	"trimtab.dev/trimtab/raw"
)

// Module is a set of controllers and webhooks that is built, installed and granted access as one. Each
// method that returns it changes it.
type Module struct {
	name, version       string
	controllers         []*declared
	webhooks            []*Webhook
	conversions         []convert.Spoke
	crds                []any
	rules, clusterRules []rbacv1.PolicyRule
	egress              []destination
}

type destination struct {
	Host     string `json:"host"`
	Port     uint16 `json:"port"`
	Protocol string `json:"protocol,omitempty"`
}

// NewModule declares a module. Its name is a lower-case DNS label of at most 48 characters, and is part
// of the field manager and of the mark on children, so keep it once the module is in use.
func NewModule(name string, controllers ...AnyController) *Module {
	m := &Module{name: name}
	for _, controller := range controllers {
		m.controllers = append(m.controllers, controller.declarations())
	}
	return m
}

// Version sets the version that `trimtab inspect` shows.
func (m *Module) Version(version string) *Module {
	m.version = version
	return m
}

// Webhooks adds admission webhooks. A module that has one needs no controller.
func (m *Module) Webhooks(webhooks ...*Webhook) *Module {
	m.webhooks = append(m.webhooks, webhooks...)
	return m
}

// Converts adds conversions, one for each version of a kind but its hub. The kind's CRDs become one, which
// stores the hub.
func (m *Module) Converts(conversions ...Conversion) *Module {
	for _, conversion := range conversions {
		m.conversions = append(m.conversions, convert.Spoke(conversion))
	}
	return m
}

// Defines brings a CRD that `trimtab build` does not generate, or replaces one that it does. It is
// JSON in a []byte, or anything that encodes as a CRD.
func (m *Module) Defines(crd any) *Module {
	m.crds = append(m.crds, crd)
	return m
}

// Egress asks to send HTTP requests to a host and port, with package egress. The Handler and the host
// must allow it too.
func (m *Module) Egress(host string, port uint16) *Module {
	m.egress = append(m.egress, destination{Host: host, Port: port})
	return m
}

// EgressTCP asks to open connections to a host and port outside the cluster, with package tcp. The Handler
// and the host must allow it too.
func (m *Module) EgressTCP(host string, port uint16) *Module {
	m.egress = append(m.egress, destination{Host: host, Port: port, Protocol: "tcp"})
	return m
}

// Rule asks for a rule that a [Controller] cannot spell, such as one with ResourceNames.
func (m *Module) Rule(rule rbacv1.PolicyRule) *Module {
	m.rules = append(m.rules, rule)
	return m
}

// ClusterRule is [Module.Rule] for cluster-scoped kinds.
func (m *Module) ClusterRule(rule rbacv1.PolicyRule) *Module {
	m.clusterRules = append(m.clusterRules, rule)
	return m
}

// Export makes this program the module. Call it once, from an init function: main does not run.
func Export(module *Module) {
	raw.Export(guest(func(string) (*Module, error) { return module, nil }))
}

// ExportFunc is [Export] for a module that has a config. One that does not fit C, or that declare
// refuses, keeps the module from loading. Every run calls declare, so keep it cheap.
func ExportFunc[C any](declare func(config C) (*Module, error)) {
	raw.Export(configured(declare))
}

// Config decodes the Handler's spec.config, which is {} if there is none. A key that C lacks is an error.
func Config[C any](ctx context.Context) (config C, err error) {
	current, ok := run.From(ctx)
	if !ok {
		return config, errForeignContext
	}
	return decodeConfig[C](current.Config)
}

func decodeConfig[C any](text string) (config C, err error) {
	if err := codec.DecodeStrict(text, &config); err != nil {
		return config, Permanent(Errorf("InvalidConfig", "the config does not fit this module: %w", err))
	}
	return config, nil
}

// guest leads from the contract's exports to the functions of the module for a config.
type guest func(config string) (*Module, error)

func configured[C any](declare func(C) (*Module, error)) guest {
	return func(text string) (*Module, error) {
		config, err := decodeConfig[C](text)
		if err != nil {
			return nil, err
		}
		return declare(config)
	}
}

func (g guest) Describe(config string) (string, error) {
	module, err := g(config)
	if err != nil {
		return "", err
	}
	descriptor, err := module.Descriptor()
	return string(descriptor), err
}

func (g guest) Reconcile(controller, object, config string) *raw.Failure {
	_, err := g.run(context.Background(), controller, object, config, reconciling)
	return failure(err)
}

func (g guest) Finalize(controller, object, config string) (Cleanup, *raw.Failure) {
	cleanup, err := g.run(context.Background(), controller, object, config, finalizing)
	return cleanup, failure(err)
}

func reconciling(d *declared) entry { return d.reconcile }

func finalizing(d *declared) entry { return d.finalize }

func (g guest) start(ctx context.Context, config string) (*Module, error) {
	slog.SetDefault(Logger(ctx))
	return g(config)
}

func (g guest) run(ctx context.Context, name, object, config string, choose func(*declared) entry) (Cleanup, error) {
	module, err := g.start(ctx, config)
	if err != nil {
		return Pending, err
	}
	for _, controller := range module.controllers {
		if controller.nameOrDefault() != name {
			continue
		}
		if function := choose(controller); function != nil {
			return function(ctx, object, config)
		}
		return Done, nil
	}
	return Pending, Permanent(Errorf("UnknownController", "module %s has no controller %q", module.name, name))
}
