// Package v1 holds the module's kind. `trimtab build` has controller-gen make its CRD.
//
// +groupName=myapp.mycompany.com
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab"
)

// MyAppKind names MyApp in declarations.
var MyAppKind = trimtab.Register[MyApp](trimtab.Kind{APIVersion: "myapp.mycompany.com/v1"})

// MyApp is a web server that answers every request with one message.
//
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type MyApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec MyAppSpec `json:"spec"`
	// +optional
	Status MyAppStatus `json:"status,omitzero"`
}

// MyAppSpec is what a user asks for.
type MyAppSpec struct {
	// The text to serve.
	Message string `json:"message"`
	// How many Pods serve it.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`
	// A Database in the same namespace. Nothing is created or changed while it is not Ready.
	Database *string `json:"database,omitempty"`
}

// MyAppStatus is what the controller reports.
type MyAppStatus struct {
	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// How many Pods are ready.
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
