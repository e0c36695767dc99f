package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab"
)

// Database is the little that we need of another module's kind. This package has no groupName
// marker, so we bring no CRD for it.
type Database struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

var databaseKind = trimtab.Register[Database](trimtab.Kind{APIVersion: "acme.io/v1alpha1"})

func (d *Database) isReady() bool {
	return d != nil && slices.ContainsFunc(d.Status.Conditions, func(c metav1.Condition) bool {
		return c.Type == "Ready" && c.Status == metav1.ConditionTrue
	})
}
