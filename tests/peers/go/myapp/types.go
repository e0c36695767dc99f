// Package myapp is what the two Go peers share: the kinds, and what a MyApp needs written.
package myapp

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	AppVersion      = schema.GroupVersion{Group: "myapp.mycompany.com", Version: "v1"}
	DatabaseVersion = schema.GroupVersion{Group: "acme.io", Version: "v1alpha1"}
)

func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(AppVersion, &MyApp{}, &MyAppList{})
	scheme.AddKnownTypes(DatabaseVersion, &Database{}, &DatabaseList{})
	metav1.AddToGroupVersion(scheme, AppVersion)
	metav1.AddToGroupVersion(scheme, DatabaseVersion)
}

type MyApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

type Spec struct {
	Message  string `json:"message"`
	Replicas int32  `json:"replicas"`
	Database string `json:"database,omitempty"`
}

type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	ReadyReplicas      *int32             `json:"readyReplicas,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

type MyAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []MyApp `json:"items"`
}

// Database has the little that we need of another operator's kind.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Database `json:"items"`
}

func (in *MyApp) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	if ready := in.Status.ReadyReplicas; ready != nil {
		out.Status.ReadyReplicas = new(*ready)
	}
	return &out
}

func (in *Database) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	return &out
}

func (in *MyAppList) DeepCopyObject() runtime.Object {
	return &MyAppList{in.TypeMeta, *in.DeepCopy(), copyItems(in.Items)}
}

func (in *DatabaseList) DeepCopyObject() runtime.Object {
	return &DatabaseList{in.TypeMeta, *in.DeepCopy(), copyItems(in.Items)}
}

func copyItems[T any, P interface {
	*T
	runtime.Object
}](items []T) []T {
	out := make([]T, len(items))
	for i := range items {
		out[i] = *P(&items[i]).DeepCopyObject().(P)
	}
	return out
}
