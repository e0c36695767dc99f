package kinds

import (
	"path"
	"reflect"
	"slices"
	"strings"
)

// A runtime.Scheme would link every built-in kind into every module, and knows no scopes. So the
// kind comes from the package's path, and a test holds these tables to the source of k8s.io/api.

// Every other folder is the group FOLDER.k8s.io.
var groups = map[string]string{
	"apiserverinternal": "internal.apiserver.k8s.io",
	"apps":              "apps",
	"autoscaling":       "autoscaling",
	"batch":             "batch",
	"core":              "",
	"extensions":        "extensions",
	"flowcontrol":       "flowcontrol.apiserver.k8s.io",
	"policy":            "policy",
	"rbac":              "rbac.authorization.k8s.io",
}

var clusterScoped = strings.Fields(`
	CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	ComponentStatus DeviceClass DeviceTaintRule FlowSchema IPAddress ImageReview IngressClass
	MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node
	PersistentVolume PriorityClass PriorityLevelConfiguration ResourcePoolStatusRequest ResourceSlice
	RuntimeClass SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview ServiceCIDR
	StorageClass StorageVersion StorageVersionMigration SubjectAccessReview TokenReview
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`)

func builtIn(goType reflect.Type) (Kind, bool) {
	folder, ok := strings.CutPrefix(goType.PkgPath(), "k8s.io/api/")
	if !ok || goType.Kind() != reflect.Struct {
		return Kind{}, false
	}
	_, isObject := goType.FieldByName("TypeMeta")
	return inFolder(folder, goType.Name()), isObject
}

// inFolder is the kind of this name in a folder of k8s.io/api, such as apps/v1.
func inFolder(folder, name string) Kind {
	prefix, version, _ := strings.Cut(folder, "/")
	group, ok := groups[prefix]
	if !ok {
		group = prefix + ".k8s.io"
	}
	return Kind{APIVersion: path.Join(group, version), Kind: name, ClusterScoped: slices.Contains(clusterScoped, name)}
}
