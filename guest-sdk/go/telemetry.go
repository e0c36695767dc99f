package trimtab

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"trimtab.dev/trimtab/raw"
)

// Logger writes to the host's log, which adds the handler, the controller and the primary's name. In a
// run it is slog's default too, so what libraries log arrives there. For logr, see logr.FromSlogHandler.
func Logger(ctx context.Context) *slog.Logger {
	return slog.New(logHandler{host: raw.HostFrom(ctx)})
}

// Count adds to the counter trimtab_guest_NAME_total. Labels may be nil.
func Count(ctx context.Context, name string, labels map[string]string, by float64) {
	raw.HostFrom(ctx).Count(name, sorted(labels), by)
}

// Gauge sets the gauge trimtab_guest_NAME, which lives as long as the primary. Labels may be nil.
func Gauge(ctx context.Context, name string, labels map[string]string, value float64) {
	raw.HostFrom(ctx).Gauge(name, sorted(labels), value)
}

func sorted(labels map[string]string) (fields []raw.Field) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		fields = append(fields, raw.Field{Key: key, Value: labels[key]})
	}
	return fields
}

// logHandler flattens groups into dotted keys.
type logHandler struct {
	host   raw.Host
	prefix string
	fields []raw.Field
}

// Enabled leaves the choice to the host's --log-level.
func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		h.fields = h.with(attr)
	}
	level := raw.LevelDebug
	for _, threshold := range []slog.Level{slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		if record.Level >= threshold {
			level++
		}
	}
	h.host.Log(level, record.Message, h.fields)
	return nil
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.fields = h.with(attr)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	if name != "" {
		h.prefix += name + "."
	}
	return h
}

// with returns a copy of the fields, and attr.
func (h logHandler) with(attr slog.Attr) []raw.Field {
	value := attr.Value.Resolve()
	switch {
	case value.Kind() == slog.KindGroup:
		return h.WithGroup(attr.Key).WithAttrs(value.Group()).(logHandler).fields
	case attr.Key == "":
		return h.fields
	default:
		return append(slices.Clip(h.fields), raw.Field{Key: h.prefix + attr.Key, Value: value.String()})
	}
}
