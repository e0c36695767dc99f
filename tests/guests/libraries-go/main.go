// Command libraries uses pgx as it is published. A Widget's status gets the answer of its spec.url to a query.
package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/tcp"
)

func init() {
	widgets := trimtab.Kind{APIVersion: "test.trimtab.dev/v1", Kind: "Widget"}
	controller := trimtab.NewUnstructuredController(widgets, reconcile).WithStatus().ConnectsToServices()
	trimtab.Export(trimtab.NewModule("libraries", controller))
}

func main() {}

func reconcile(ctx context.Context, widget *unstructured.Unstructured) error {
	url, _, _ := unstructured.NestedString(widget.Object, "spec", "url")
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return err
	}
	config.DialFunc, config.LookupFunc = tcp.Dial, tcp.LookupHost
	connection, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	var sum int
	if err := connection.QueryRow(ctx, "select $1::int + 1", 41).Scan(&sum); err != nil {
		return err
	}
	return trimtab.SetStatus(ctx, map[string]any{"result": sum})
}
